"""A folder of separated streams, read together with its references and its mixture."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soxr

from robobss_ros.errors import InputError
from robobss_ros.evaluation import metrics
from robobss_ros.evaluation.alignment import align
from robobss_ros.evaluation.bss_eval import MAX_TALKERS, TAPS
from robobss_ros.evaluation.run_record import RunRecord, read_record
from robobss_ros.evaluation.turns import TrueTurn, within
from robobss_ros.evaluation.words import Recogniser, WordCounts
from robobss_ros.io.interface import Recording
from robobss_ros.io.recordings import open_recording
from robobss_ros.microphones.arrays import load_array
from robobss_ros.microphones.channels import microphone_channels
from robobss_ros.settings import Settings

MAX_SAMPLES = 2**29  # over all signals: 2 GB, or about 80 minutes of 4 streams and 2 talkers
LENGTH_TOLERANCE = 1.0  # seconds
Paths = Sequence[str | Path]


@dataclass
class Run:
    """Signals of one rate and length. `notes` says what was done to make them so.

    They begin `start` seconds into the streams, which were delayed by `shift` samples to line up
    with the references. `turns` are timed from their first sample.
    """

    rate: int
    streams: np.ndarray
    references: np.ndarray | None = None
    microphone: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    turns: list[TrueTurn] = field(default_factory=list)
    start: float = 0.0
    shift: int = 0

    @property
    def idle(self) -> list[str]:
        """The names of the streams that are silent throughout."""
        return [f"source_{k}.wav" for k in np.flatnonzero(~self.streams.any(axis=0))]

    def scores(self, ordered: bool = False) -> metrics.Scores:
        """`metrics.score` or, without references, each stream's `cc`."""
        if self.references is None:
            return {"cc": metrics.listed(metrics.correlation(self.streams, self.rate))}
        return metrics.score(
            self.references, self.streams, self.rate, self.microphone, ordered=ordered
        )

    def word_scores(
        self, recogniser: Recogniser, streams: Sequence[float | None], said: Sequence[str] = ()
    ) -> metrics.Scores:
        """`wer` and `wcr` of each talker in its stream, and their gains given the microphone.

        Without `said`, what Whisper hears in each reference stands for its transcript.
        """
        assert self.references is not None
        said = said or recogniser.transcribe(list(self.references.T), self.rate)
        chosen = [None if stream is None else int(stream) for stream in streams]
        signals, count = metrics.beside(self.streams, self.microphone), self.streams.shape[1]
        pairs = metrics.scored_pairs(chosen, None if self.microphone is None else count)
        wanted = sorted({signal for _, signal in pairs})
        texts = recogniser.transcribe([signals[:, signal] for signal in wanted], self.rate)
        heard = dict(zip(wanted, texts, strict=True))
        counts = np.full((len(said), signals.shape[1]), WordCounts())
        for talker, signal in pairs:
            counts[talker, signal] = recogniser.count(said[talker], heard[signal])
        tables = {
            name: np.array([[getattr(words, name) for words in row] for row in counts])
            for name in ("wer", "wcr")
        }
        return metrics.by_talker(tables, chosen, count)


def stream_files(folder: Path) -> list[Path]:
    """`source_0.wav`, `source_1.wav` and so on, in that order."""
    found = {
        int(match[1]): path
        for path in (folder.iterdir() if folder.is_dir() else ())
        if (match := re.fullmatch(r"source_([0-9]+)\.wav", path.name, re.IGNORECASE))
    }
    missing = min(set(range(len(found) + 1)) - set(found))
    if not found or missing < len(found):
        raise InputError(
            f"There is no {folder / f'source_{missing}.wav'}. "
            "Give a folder that `robobss separate` wrote."
        )
    return [found[number] for number in sorted(found)]


def read_at(recording: Recording, rate: int, channels: list[int] | None = None) -> np.ndarray:
    """A recording, or some `channels` of it, as `(samples, channels)` at `rate`."""
    if channels is None:
        audio = recording.read()
    else:
        audio = np.concatenate([block[:, channels] for block in recording.blocks(2**16)])
    if not np.isfinite(audio).all():
        raise InputError(
            f"{recording.name} holds NaN or infinite samples. "
            "Repair it, or choose another part with --start and --end."
        )
    return audio if recording.rate == rate else soxr.resample(audio, recording.rate, rate)


def reference_channel(mixture: Recording, settings: Settings) -> int:
    """The channel of a mixture that holds the reference microphone."""
    index, channels = settings.reference, list(range(mixture.channels))
    if settings.array or settings.channel_map:
        channels = microphone_channels(settings, load_array(settings), mixture.channels)
    if index >= len(channels):
        raise InputError(
            f"reference_microphone is {index}, but the {len(channels)} microphones of "
            f"{mixture.name} count from 0. Choose a lower one."
        )
    return channels[index]


def check_references(references: np.ndarray, name: str) -> None:
    """Refuse references `(samples, talkers)` against which no score would mean anything."""
    remedy = "Give one channel of speech for each talker, and no others."
    if references.shape[1] > MAX_TALKERS:
        raise InputError(f"{name} has over {MAX_TALKERS} channels. {remedy}")
    if len(references) < 2 * TAPS * references.shape[1]:
        raise InputError(f"{name} gives only {len(references)} samples. Score a longer part.")
    size = np.ptp(references, axis=0)
    if size.min() <= 1e-4 * size.max():
        raise InputError(f"Channel {size.argmin()} of {name} is silent. {remedy}")
    alike = np.abs(np.triu(np.atleast_2d(np.corrcoef(references.T, dtype=np.float32)), 1))
    if alike.max() > 0.99:
        first, second = np.unravel_index(alike.argmax(), alike.shape)
        raise InputError(f"Channels {first} and {second} of {name} are the same sound. {remedy}")


@dataclass(frozen=True)
class Truth:
    """What streams are compared with, from `start` to `end` seconds into the streams.

    `settings` say how to read the `mixture`; by default, they are those that separated it.
    `turns` say who speaks when in the `reference`.
    """

    reference: Paths = ()
    mixture: Paths = ()
    settings: Settings | None = None
    start: float = 0.0
    end: float | None = None
    aligned: bool = True
    turns: Sequence[TrueTurn] = ()


def load_run(folder: Path, truth: Truth) -> Run:
    """Read the streams in `folder` and what `truth` names, at the streams' rate."""
    files, record = stream_files(folder), read_record(folder)
    notes: list[str] = []
    settings = truth.settings or (_usable(record.settings, notes) if truth.mixture else Settings())
    streams = open_recording(files, settings)
    if streams.channels != len(files):
        raise InputError(f"The streams in {folder} are not all mono. Give each a file of its own.")
    whole = streams.duration
    streams.select(truth.start, truth.end)
    reference = _open_beside(truth.reference, settings, streams, whole, record, notes)
    mixture = _open_beside(truth.mixture, settings, streams, whole, record, notes)
    record.check_unchanged(truth.mixture)
    signals = len(files) + (reference.channels if reference else 0) + 1
    if streams.samples * signals > MAX_SAMPLES:
        raise InputError(
            f"{folder} is too long to score at once. With --start and --end, take "
            f"{MAX_SAMPLES // signals // streams.rate} s or less at a time."
        )
    parts = [read_at(streams, streams.rate)]
    if mixture:
        parts.append(read_at(mixture, streams.rate, [reference_channel(mixture, settings)]))
        if not np.ptp(parts[-1]):
            raise InputError(
                f"The reference microphone is silent in {mixture.name}. "
                "Choose another, as in --set reference_microphone=1."
            )
    references = read_at(reference, streams.rate) if reference else None
    samples = min(len(part) for part in [*parts, references] if part is not None)
    heard = np.hstack([part[:samples] for part in parts])
    turns, shift = [], 0
    if reference and references is not None:
        references = references[:samples]
        turns = within(truth.turns, reference.first / reference.rate, samples / streams.rate)
        if truth.turns and not turns:
            raise InputError("The scene lists no turn in that part. Change --start or --end.")
        speaking = sorted({turn.talker for turn in turns}) or range(reference.channels)
        check_references(references[:, speaking] if turns else references, reference.name)
        if len(files) < reference.channels and not turns:
            notes.append(
                f"There are {reference.channels} talkers and only {len(files)} of them can have a "
                "stream. The others get no scores."
            )
        if truth.aligned:
            names = [*(path.name for path in files), "The mixture"]
            moved, shift = align(references, heard, names, streams.rate, speaking)
            notes += moved
    microphone = heard[:, -1] if mixture else None
    return Run(
        streams.rate,
        heard[:, : len(files)],
        references,
        microphone,
        notes,
        turns,
        truth.start,
        shift,
    )


def _usable(settings: Settings | None, notes: list[str]) -> Settings:
    """A record's settings, less an array file that is no longer where it was."""
    settings = settings or Settings()
    try:
        load_array(settings)
    except InputError:
        notes.append(f"The array {settings.array} is gone. If it maps channels, give --array.")
        return settings.updated({"array": ""})
    return settings


def _open_beside(
    paths: Paths,
    settings: Settings,
    streams: Recording,
    whole: float,
    record: RunRecord,
    notes: list[str],
) -> Recording | None:
    """Open the part of a recording that matches the selected part of `whole` seconds of streams."""
    if not paths:
        return None
    recording = open_recording(paths, settings)
    start, stop = streams.first / streams.rate, streams.first / streams.rate + streams.duration
    excess = recording.duration - whole
    if (record.start or record.end) and excess > 0.001:  # only a part of it was separated
        start, stop, excess = start + record.start, stop + record.start, 0.0
    lengths = f"{recording.name} lasts {recording.duration:.2f} s and the streams {whole:.2f} s"
    missing = stop - recording.duration
    if missing > LENGTH_TOLERANCE or (excess > LENGTH_TOLERANCE and stop >= whole):
        raise InputError(
            f"{lengths}. If they start together, score what they share with "
            f"--end {min(whole, recording.duration) - 0.01:.2f}."
        )
    if max(missing, excess) > 0.001:
        notes.append(f"{lengths}; only what they share counts.")
    if recording.rate != streams.rate:
        notes.append(f"{recording.name} was resampled from {recording.rate} to {streams.rate} Hz.")
    recording.select(start, stop)
    return recording
