"""What other formats, faulty microphones, lost audio and the robot's own voice cost in quality.

It runs on two simulated scenes, or on the scene folders given: each with mix.wav, dry.wav,
array.yaml, and directions in scene.json.
"""

import argparse
import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile
import soxr

from benchmarks.measure import table, write_results
from robobss_ros.evaluation.bss_eval import Projections
from robobss_ros.evaluation.simulation import rooms
from robobss_ros.evaluation.simulation.robot import Talker, simulate
from robobss_ros.evaluation.simulation.speech import RATE, speech
from robobss_ros.io.recordings import open_recording
from robobss_ros.microphones.arrays import read_array
from robobss_ros.offline.replay import replay
from robobss_ros.pipeline import Output, Pipeline
from robobss_ros.settings import Settings

METHODS = ("gss", "auto")
LOUDSPEAKER = np.array([0.1, -0.1, -0.2])  # m from the array's centre


class Trial:
    """One scene under one method."""

    def __init__(self, folder: Path, method: str, scratch: Path) -> None:
        self.mix = soundfile.read(folder / "mix.wav", dtype="float32")[0]
        self.dry = soundfile.read(folder / "dry.wav")[0]
        directions = json.loads((folder / "scene.json").read_text())["directions"]
        array = str(folder / "array.yaml")
        self.settings = Settings(method=method, array=array, directions=directions)
        self.scratch = scratch
        self.clean = self.separated(self.mix)

    def separated(self, audio: np.ndarray, played: np.ndarray | None = None) -> Output:
        pipeline = Pipeline(self.settings, RATE, audio.shape[1])
        if played is not None:
            pipeline.play(0, played, RATE)
        return Output.join([pipeline.push(audio), pipeline.flush()])

    def change(self, output: Output, since: float = 0) -> float:
        """The mean SDR from `since` seconds on, less that of the clean scene."""
        return self.score(output.audio, since) - self.score(self.clean.audio, since)

    def score(self, streams: np.ndarray, since: float = 0) -> float:
        span = slice(round(since * RATE), len(self.dry))
        return float(np.diag(Projections.of(self.dry[span], streams[span]).sdr()).mean())

    def as_file(self, name: str, rate: int, subtype: str, offset: float = 0) -> float:
        path = self.scratch / name
        soundfile.write(path, soxr.resample(self.mix, RATE, rate, "VHQ") + offset, rate, subtype)
        recording = open_recording(path, self.settings)
        pipeline = Pipeline(self.settings, rate, recording.channels)
        return self.change(Output.join(list(replay(recording, pipeline, None))))

    def with_channel(self, channel: int, signal: np.ndarray | float, since: float = 0) -> float:
        audio = self.mix.copy()
        start = round(since * RATE)
        audio[start:, channel] = np.broadcast_to(signal, len(audio))[start:]
        return self.change(self.separated(audio))

    def with_loss(self, lost: Callable[[float], bool]) -> float:
        """Lose the 16 ms blocks that `lost` picks by their time, and score from 8 s on."""
        pipeline = Pipeline(self.settings, RATE, self.mix.shape[1])
        blocks = [(n / RATE, self.mix[n : n + 256]) for n in range(0, len(self.mix), 256)]
        outputs = [pipeline.skip(len(b)) if lost(time) else pipeline.push(b) for time, b in blocks]
        return self.change(Output.join([*outputs, pipeline.flush()]), since=8)

    def robot_voice(self, lead: float, start: float = 0) -> tuple[np.ndarray, np.ndarray]:
        """What the robot plays, and its echo `lead` seconds later, 15 dB over each talker."""
        played = speech("ljspeech", len(self.mix) / RATE)[0].astype(np.float32)
        played = np.pad(played, (round(start * RATE), 0))[: len(self.mix)]
        return played, self.echo_of(played, lead, start)

    def echo_of(self, played: np.ndarray, lead: float, start: float = 0) -> np.ndarray:
        positions = read_array(self.settings.array).positions
        response = rooms.Room(reverberation=0.4).responses(positions, [LOUDSPEAKER])[0]
        echo = rooms.heard(np.pad(played, (round(lead * RATE), 0)), response)[: len(played)]
        talker = self.mix.std() / np.sqrt(self.dry.shape[1])
        return talker * 10 ** (15 / 20) * echo / echo[round(start * RATE) :].std()

    def later_sentences(self) -> float:
        """The change in a second pass of the scene, once the robot has spoken through the first."""
        seconds, twice = len(self.mix) / RATE, np.tile(self.mix, (2, 1))
        played = np.concatenate([speech(voice, seconds)[0] for voice in ("norman", "ljspeech")])
        outputs = self.separated(twice + self.echo_of(played, 0.2), played), self.separated(twice)
        return self.score(outputs[0].audio[len(self.mix) :]) - self.score(
            outputs[1].audio[len(self.mix) :]
        )

    def rows(self) -> Iterator[tuple[str, float]]:
        random = np.random.default_rng(0)
        hiss = random.normal(0, self.mix.std(), len(self.mix))
        yield "44.1 kHz, 24-bit", self.as_file("a.wav", 44100, "PCM_24")
        yield "48 kHz, 32-bit", self.as_file("a.wav", 48000, "PCM_32")
        yield "16-bit FLAC", self.as_file("a.flac", RATE, "PCM_16")
        yield "DC offset of 0.2", self.as_file("a.wav", RATE, "PCM_24", 0.2)
        yield "Channel 0 dead", self.with_channel(0, 0)
        yield "Channel 3 dead", self.with_channel(3, 0)
        yield "Channel 0 dies after 5 s", self.with_channel(0, 0, since=5)
        yield "Channel 3 copies channel 2", self.with_channel(3, self.mix[:, 2])
        yield "Channel 1 copies channel 5", self.with_channel(1, self.mix[:, 5])
        yield "Channel 3 hisses as loud as the scene", self.with_channel(3, self.mix[:, 3] + hiss)
        yield "Channel 0 is hiss, 20 dB louder", self.with_channel(0, 10 * hiss)
        yield "Channel 3 clips", self.with_channel(3, np.clip(30 * self.mix[:, 3], -1, 1))
        yield (
            "2 s after losing 5% of blocks",
            self.with_loss(lambda t: t < 6 and random.random() < 0.05),
        )
        yield "2 s after a gap of 2 s", self.with_loss(lambda t: 4 <= t < 6)
        for start, lead in ((3, 0), (3, 200), (0, 200)):
            played, echo = self.robot_voice(lead / 1000, start)
            output = self.separated(self.mix + echo, played)
            yield f"Robot speaks from {start} s, reference {lead} ms early", self.change(output)
        yield "The same, scored from 3 s on", self.change(output, since=3)
        yield "The same, with no reference", self.change(self.separated(self.mix + echo))
        yield "Robot has spoken for 15 s before, reference 200 ms early", self.later_sentences()

    def false_activity(self) -> float:
        """Seconds of voice activity when only the robot speaks, over a quiet room."""
        played, echo = self.robot_voice(0.2)
        positions = read_array(self.settings.array).positions
        room = rooms.background(positions, len(echo), np.random.default_rng(0))
        active = self.separated(echo + 0.01 * echo.std() * room, played).talkers.active
        return float(active.any(axis=1).mean() * len(echo) / RATE)


def simulated(scratch: Path) -> list[Path]:
    folders = []
    for voices, reverberation in ((("john", "cori"), 0.25), (("norman", "john"), 0.45)):
        talkers = [Talker(voices[0], 30), Talker(voices[1], 140)]
        scene = simulate(talkers, 15, room=rooms.Room(reverberation=reverberation))
        scene.directions = [30, 140]
        folders.append(scene.write(scratch / str(reverberation)))
    return folders


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", type=Path)
    given = parser.parse_args().scenes
    with tempfile.TemporaryDirectory() as name:
        folders = given or simulated(Path(name))
        trials = [[Trial(folder, method, Path(name)) for folder in folders] for method in METHODS]
        results = [[dict(trial.rows()) for trial in group] for group in trials]
        activity = [sum(trial.false_activity() for trial in group) for group in trials]
    rows = []
    for condition in results[0][0]:
        changes = [[scene[condition] for scene in group] for group in results]
        rows.append([condition, *(f"{np.mean(each):+.1f} ({min(each):+.1f})" for each in changes)])
    scenes = ", ".join(folder.name for folder in given) or "two simulated rooms"
    write_results(
        "faults",
        "Quality under faults",
        f"The change in SDR from the clean scene, in dB: the mean over {scenes}, then the worst. "
        "The robot's voice is 15 dB louder than each talker, from a simulated loudspeaker 0.24 m "
        "from the array in a room of 0.4 s. Both talkers talk throughout.",
        table(["Input", *(f"`{method}`" for method in METHODS)], rows),
        "Voice activity from the robot alone: "
        + ", ".join(f"{s:.2f} s with `{m}`" for m, s in zip(METHODS, activity, strict=True))
        + ".",
        arguments="SCENE..." if given else "",
    )


if __name__ == "__main__":
    main()
