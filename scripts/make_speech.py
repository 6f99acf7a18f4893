#!/usr/bin/env python3
"""Synthesise the clips in robobss_ros/evaluation/simulation/clips/ with Piper.

    pip install piper-tts huggingface_hub soundfile soxr
    python scripts/make_speech.py

Piper draws random numbers, so only the files that are missing are made.
"""

import json
from pathlib import Path

import numpy as np
import soundfile
import soxr
from huggingface_hub import hf_hub_download
from piper import PiperVoice

RATE = 16000
FOLDER = Path(__file__).resolve().parents[1] / "robobss_ros/evaluation/simulation/clips"
SCRIPT = {
    "en_US-ljspeech-medium": [
        "Please bring the blue cup from the kitchen table.",
        "The garden gate was left open again last night.",
        "Follow me down the hall and stop beside the window.",
        "My sister keeps fresh bread in a wooden box.",
        "We should charge the battery before the guests arrive.",
        "Tell me when the washing has finished.",
    ],
    "en_US-john-medium": [
        "Turn left at the stairs and wait by the red door.",
        "A heavy truck is parked behind the old factory.",
        "Put those boxes on the shelf near the entrance.",
        "The weather should be much warmer by the weekend.",
        "Check whether the lights are still on upstairs.",
        "I think the meeting starts just after lunch.",
    ],
    "en_GB-cori-high": [
        "Could you find my glasses and the morning paper?",
        "Several children were playing football in the park.",
        "The train to the coast leaves from the far platform.",
        "Move slowly, because the floor is wet and slippery.",
        "She painted the bedroom walls a pale shade of green.",
        "Thank you, that will be all for today.",
    ],
    "en_US-norman-medium": [
        "Help, I am over here, under the broken roof.",
        "Can anybody hear me? My leg is trapped.",
        "There is water coming through the wall on my right.",
        "Bring a strong rope and a first aid kit.",
        "I can see your light shining through the dust.",
        "Keep going straight, you are very close now.",
    ],
}
CALLS = ["Stop!", "Hey robot!", "Over here!"]
TRIES = 8  # Piper often babbles on after a call, so the shortest take is kept


def load_voice(model: str) -> PiperVoice:
    locale, name, quality = model.split("-")
    stem = f"{locale[:2]}/{locale}/{name}/{quality}/{model}.onnx"
    config = hf_hub_download("rhasspy/piper-voices", stem + ".json")
    return PiperVoice.load(hf_hub_download("rhasspy/piper-voices", stem), config)


def say(voice: PiperVoice, text: str) -> np.ndarray:
    """One sentence at 16 kHz and an RMS of 0.07, without silence at either end."""
    audio = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text)])
    audio = soxr.resample(audio, voice.config.sample_rate, RATE)
    loud = np.flatnonzero(np.abs(audio) > 0.01 * np.abs(audio).max())
    audio = audio[loud[0] : loud[-1]]
    return 0.07 * audio / audio.std()


def main() -> None:
    transcripts = json.loads((FOLDER / "transcripts.json").read_text())
    for model, sentences in SCRIPT.items():
        person, voice = model.split("-")[1], load_voice(model)
        for name, texts in {person: sentences, f"{person}_calls": CALLS}.items():
            if (FOLDER / f"{name}.flac").exists() or name == "norman_calls":  # he always babbles
                continue
            tries = range(TRIES if texts is CALLS else 1)
            clips = [min((say(voice, text) for _ in tries), key=len) for text in texts]
            soundfile.write(FOLDER / f"{name}.flac", np.concatenate(clips), RATE, "PCM_16")
            transcripts[name] = [
                {"samples": len(clip), "text": text}
                for clip, text in zip(clips, texts, strict=True)
            ]
    (FOLDER / "transcripts.json").write_text(json.dumps(transcripts, indent=1) + "\n")


if __name__ == "__main__":
    main()
