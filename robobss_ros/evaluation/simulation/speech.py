"""The project's own dry speech, with its transcripts."""

import json
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

RATE = 16000
VOICES = ("ljspeech", "john", "cori", "norman")
CLIPS = Path(__file__).with_name("clips")


class DrySpeech(NamedTuple):
    """Dry speech `(samples,)` at `RATE`, and the words that it holds whole."""

    audio: np.ndarray
    text: str


def sentences(voice: str) -> list[DrySpeech]:
    """The six sentences of one of `VOICES`, each 2 to 3 s long."""
    return _clips(voice)


def calls(voice: str) -> list[DrySpeech]:
    """Three calls of under a second, such as "Stop!". The last of `VOICES` has none."""
    return _clips(f"{voice}_calls") if voice in VOICES[:-1] else []


def _clips(name: str) -> list[DrySpeech]:
    listed = json.loads((CLIPS / "transcripts.json").read_text(encoding="utf-8"))[name]
    audio, _ = soundfile.read(CLIPS / f"{name}.flac", dtype="float32")
    clips = np.split(audio, np.cumsum([entry["samples"] for entry in listed[:-1]]))
    return [DrySpeech(clip, entry["text"]) for clip, entry in zip(clips, listed, strict=True)]


def speech(voice: str, seconds: float, first: int = 0, pause: float = 0.3) -> DrySpeech:
    """Exactly `seconds` of a voice: whole sentences from number `first` on, then silence.

    Sentences repeat after about 16 s. One is cut short only if not even the first fits.
    """
    audio = np.zeros(round(seconds * RATE), np.float32)
    said: list[str] = []
    position = 0
    for clip, text in islice(cycle(sentences(voice)), first, None):
        if position + len(clip) > len(audio):
            if not said:
                audio[:] = clip[: len(audio)]
            break
        audio[position : position + len(clip)] = clip
        said.append(text)
        position += len(clip) + round(pause * RATE)
    return DrySpeech(audio, " ".join(said))
