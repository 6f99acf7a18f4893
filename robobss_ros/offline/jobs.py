"""Separate one recording into a folder of results."""

import dataclasses
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from robobss_ros import __version__
from robobss_ros.dsp.conditioning import resampling_delay
from robobss_ros.ego_noise.motion import Motion
from robobss_ros.io.interface import Recording
from robobss_ros.io.pcm import AudioFormat
from robobss_ros.io.recordings import open_recording, with_recorded_frames
from robobss_ros.io.result_folder import (
    BAG,
    SPEECH,
    TALKERS,
    UTTERANCES,
    ResultFolder,
    describe_input,
    sha256,
)
from robobss_ros.io.sound_writer import check_room, sound_writer
from robobss_ros.offline.replay import motion_of, replay
from robobss_ros.offline.tables import SpeechList, TalkerTable, UtteranceFiles
from robobss_ros.pipeline.streaming import Pipeline
from robobss_ros.settings import Settings
from robobss_ros.settings.dialogue import voice_frame

Progress = Callable[[float, float], None]
"""Takes the seconds that are done, and the seconds in all."""

_SILENT = "Every stream is silent. `robobss check` shows what the microphones heard."


@dataclasses.dataclass(frozen=True)
class Outcome:
    """A line that says what a job did, and what else its user should know."""

    summary: str
    notes: list[str]


@dataclasses.dataclass(frozen=True)
class Job:
    """One recording to separate. `inputs` are its files; `bag` and `utterances` add results."""

    inputs: list[Path]
    output: Path
    settings: Settings
    batch: bool = False
    motion: Path | None = None
    start: float = 0.0
    end: float | None = None
    bag: bool = False
    utterances: bool = False

    def is_done(self) -> bool:
        """Whether `output` holds what this job would write."""
        return all(map(Path.exists, self.inputs)) and self._folder().is_done()

    def run(self, overwrite: bool = False, progress: Progress | None = None) -> Outcome:
        """Write the results. If that fails, `output` stays as it was."""
        recording = open_recording(self.inputs, self.settings, self.start, self.end)
        settings = with_recorded_frames(self.settings, recording)
        pipeline = Pipeline(
            settings, recording.rate, recording.channels, self.batch, self.utterances
        )
        motion = motion_of(recording, self.motion)
        folder = self._folder()
        inputs = [*self.inputs, self.motion] if self.motion else self.inputs
        with folder.writing(overwrite, inputs) as staging:
            faults = self._write(recording, pipeline, motion, staging, progress)
            status = pipeline.status()
            notes = [*pipeline.notes, *faults, *status.warnings]
            if status.events:
                notes.append(", ".join(f"{name}: {n}" for name, n in sorted(status.events.items())))
            folder.findings = {"seconds": recording.duration, "notes": recording.warnings + notes}
        if folder.kept:
            notes.append(f"the results that were in {self.output} are now in {folder.kept}")
        streams = "1 stream" if pipeline.streams == 1 else f"{pipeline.streams} streams"
        summary = f"{self.output}: {streams} of {recording.duration:.1f} s"
        if not self.batch:
            summary += f", algorithmic delay {1000 * pipeline.delay:.0f} ms"
            if held := resampling_delay(recording.rate, settings.rate):
                summary += f" and up to {1000 * held:.0f} ms in resampling"
        return Outcome(summary, notes)

    def _folder(self) -> ResultFolder:
        files = {"array": self.settings.array, "noise_model": self.settings.noise_model}
        named = {name: Path(path).expanduser() for name, path in files.items()}
        settings = dataclasses.asdict(self.settings)
        settings |= {name: str(path.resolve()) for name, path in named.items() if path.is_file()}
        named |= {"motion": self.motion} if self.motion else {}
        job: dict[str, Any] = {
            "version": __version__,
            "inputs": [describe_input(path) for path in self.inputs],
            "sha256": {name: sha256(path) for name, path in named.items() if path.is_file()},
            "motion": self.motion and str(self.motion.resolve()),
            "batch": self.batch,
            "start": self.start,
            "end": self.end,
            "bag": self.bag,
            "utterances": self.utterances,
            "settings": settings,
        }
        return ResultFolder(self.output, job)

    def _write(
        self,
        recording: Recording,
        pipeline: Pipeline,
        motion: Motion | None,
        folder: Path,
        progress: Progress | None,
    ) -> list[str]:
        """Write the streams and their list of speech. Returns notes on faults and silence."""
        rate, streams = self.settings.rate, range(pipeline.streams)
        mono, samples = AudioFormat(rate, 1, "F32LE"), round(recording.duration * rate)
        check_room(folder, samples * len(streams) * (6 if self.bag else 4))
        speech = SpeechList(pipeline.setup.framing.hop / rate)
        spoken = UtteranceFiles(folder / UTTERANCES, rate) if self.utterances else None
        faults: set[tuple[int, str]] = set()
        sounded = False
        with ExitStack() as files:
            writers = [
                files.enter_context(sound_writer(folder / f"source_{k}.wav", mono, samples))
                for k in streams
            ]
            talkers = TalkerTable(files.enter_context((folder / TALKERS).open("w")))
            to_bag = self._open_bag(files, folder, recording, len(streams)) if self.bag else None
            for output in replay(recording, pipeline, motion):
                for write, stream in zip(writers, output.audio.T, strict=True):
                    write(np.ascontiguousarray(stream))
                if to_bag:
                    said = [(u.start, u.audio, voice_frame(u.person)) for u in output.utterances]
                    to_bag(output.audio, said)
                sounded = sounded or bool(output.audio.any())
                for utterance in output.utterances:
                    if spoken:
                        spoken.add(utterance)
                speech.add(output.talkers)
                talkers.add(output.talkers)
                faults.update(pipeline.status().faults.items())
                if progress:
                    progress((output.start + len(output.audio)) / rate, recording.duration)
        speech.write(folder / SPEECH, recording.duration)
        if spoken:
            spoken.write_list()
        notes = [f"microphone {index}: {fault}" for index, fault in sorted(faults)]
        return notes if sounded or self.batch else [*notes, _SILENT]  # batch `auto` says so itself

    def _open_bag(
        self, files: ExitStack, folder: Path, recording: Recording, streams: int
    ) -> Callable[[np.ndarray, list[tuple[int, np.ndarray, str]]], None]:
        from robobss_ros.io.bag_writer import bag_writer

        topics = [f"/separated/source_{k}" for k in range(streams)]
        stamp = recording.start_stamp + recording.first * 1_000_000_000 // recording.rate
        mono = AudioFormat(self.settings.rate, 1, "S16LE")
        return files.enter_context(
            bag_writer(folder / BAG, mono, topics, stamp, self.settings.frame_id)
        )
