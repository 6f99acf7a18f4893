"""Turns recordings of the robot moving into a noise model, in bounded memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from robobss_ros.ego_noise.clustering import STILL, Division, divide
from robobss_ros.ego_noise.model import MAX_BYTES, NoiseModel
from robobss_ros.ego_noise.motion import Motion
from robobss_ros.ego_noise.speech import speech_like
from robobss_ros.errors import InputError
from robobss_ros.settings.ego_noise import MOST_STATES, EgoNoiseSettings

PIECE_SECONDS = 0.1
RUN_PIECES = 20
"""A long recording is thinned in runs of this many pieces, which keeps gaits and cycles whole."""
FADE_SECONDS = 0.016
STEADY_SECONDS = 1.0
LEAST_SECONDS = 0.5
ENOUGH_SECONDS = 3.0
SILENCE = 2.0**-23
SPARE = 4
"""How many times an excerpt's length to hold, so that enough is left once speech is removed."""

Audio = NDArray[np.float32]


@dataclass(frozen=True)
class NoiseRecording:
    """One training recording.

    Attributes:
        name: what to call it in messages.
        blocks: its (samples, channels) blocks at the processing rate, read once.
        seconds: its duration.
        motion: what the robot did meanwhile, if that is known.
    """

    name: str
    blocks: Iterable[Audio]
    seconds: float
    motion: Motion | None = None


@dataclass
class Report:
    """What training learned and left out, in seconds; ``str`` gives it as text."""

    heard: dict[str, float] = field(default_factory=dict)
    kept: dict[str, float] = field(default_factory=dict)
    levels: dict[str, float] = field(default_factory=dict)
    left_out: dict[str, float] = field(default_factory=dict)
    faults: dict[int, str] = field(default_factory=dict)

    @property
    def warnings(self) -> list[str]:
        """One line for each state that has too little audio, and each faulty microphone."""
        faulty = [
            f"Microphone {channel} had a fault ({fault}). If it lasted, mend it and train again."
            for channel, fault in sorted(self.faults.items())
        ]
        return faulty + [
            f"Too little audio for {name}"
            + (f" ({self.kept[name]:.1f} s)" if name in self.kept else ", which is left out")
            + f": record at least {ENOUGH_SECONDS:.0f} s of it with nobody talking."
            for name in self.heard
            if self.kept.get(name, 0.0) < ENOUGH_SECONDS
        ]

    def __str__(self) -> str:
        width = max(map(len, ["State", *self.kept]))
        lines = [f"{'State':{width}}      Heard     Kept       Level"]
        lines += [
            f"{name:{width}}  {self.heard[name]:7.1f} s  {seconds:5.1f} s  "
            f"{self.levels[name]:5.0f} dBFS"
            for name, seconds in self.kept.items()
        ]
        return "\n".join([*lines, f"Left out: {self.omissions}.", *self.warnings])

    @property
    def omissions(self) -> str:
        """What was left out and why, as a phrase."""
        parts = [f"{seconds:.1f} s {why}" for why, seconds in self.left_out.items() if seconds]
        return ", ".join(parts) or "nothing"


def train(
    takes: Sequence[NoiseRecording],
    rate: int,
    settings: EgoNoiseSettings,
    positions: NDArray[np.float64] | None = None,
) -> tuple[NoiseModel, Report]:
    """Learn the noise of each motion state in `takes`.

    Raises:
        InputError: if the audio is silent or too short, or the motion does not go with it.
    """
    size = round(PIECE_SECONDS * rate)
    division = _divide(takes, size / rate, settings)
    limit = round(SPARE * settings.excerpt_seconds / PIECE_SECONDS)
    stores = [_Store(limit) for _ in division.names]
    omitted = _collect(takes, division, stores, size, round(settings.motion_lag * rate / size))

    report = Report(left_out={why: pieces * size / rate for why, pieces in omitted.items()})
    report.left_out["of speech"] = 0.0
    excerpts: dict[int, Audio] = {}
    for state, (name, store) in enumerate(zip(division.names, stores, strict=True)):
        report.heard[name] = store.count * size / rate
        pieces = store.pieces
        if settings.reject_speech and len(pieces) * PIECE_SECONDS >= LEAST_SECONDS:
            pieces = _without_speech(pieces, rate)
            speech = 1 - len(pieces) / len(store.pieces)
            report.left_out["of speech"] += speech * report.heard[name]
        if len(pieces) * PIECE_SECONDS >= LEAST_SECONDS:
            excerpts[state] = _splice(_spread(pieces, limit // SPARE), rate)[0]
            report.kept[name] = len(excerpts[state]) / rate
            report.levels[name] = 20 * float(np.log10(excerpts[state].std(dtype=np.float64)))
    if sum(report.kept.values()) < 2 * LEAST_SECONDS:
        raise InputError(
            f"The training audio is silent or too short: under {2 * LEAST_SECONDS:.0f} s is usable "
            f"(left out: {report.omissions}). Record at least {ENOUGH_SECONDS:.0f} s of each "
            "motion, with the microphones on and nobody talking."
            + (
                " If that was no speech, set reject_speech=false."
                * bool(report.left_out["of speech"])
            )
        )
    speeds = {name: centres[list(excerpts)] for name, centres in division.speeds.items()}
    moving = {name: centres for name, centres in speeds.items() if centres.max() >= STILL}
    return NoiseModel(rate, tuple(report.kept), tuple(excerpts.values()), moving, positions), report


@dataclass(frozen=True)
class _Piece:
    audio: Audio
    place: int  # consecutive pieces of one recording have consecutive places
    run: int


class _Store:
    """At most `limit` pieces of one state, from runs spread evenly over all that were added."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.pieces: list[_Piece] = []
        self.count = 0
        self._stride = 1

    def add(self, audio: Audio, place: int) -> None:
        run = self.count // RUN_PIECES
        self.count += 1
        if run % self._stride == 0:
            self.pieces.append(_Piece(audio.copy(), place, run))
        if len(self.pieces) > self.limit:
            self._stride *= 2
            self.pieces = [piece for piece in self.pieces if piece.run % self._stride == 0]


def _divide(takes: Sequence[NoiseRecording], period: float, settings: EgoNoiseSettings) -> Division:
    """The state of every piece of every take, from the motion alone."""
    times = [period * (np.arange(int(take.seconds / period) + 1) + 0.5) for take in takes]
    if all(take.motion is None for take in takes):
        return Division(["default"], {}, [np.zeros(len(some), np.intp) for some in times])
    recordings = []
    for take, some in zip(takes, times, strict=True):
        if take.motion is None:
            raise InputError(f"{take.name} has no motion. Give motion for every recording or none.")
        take.motion.check_overlap(take.seconds, take.name)
        recordings.append((take.motion, some))
    least = round(STEADY_SECONDS / period)
    division = divide(recordings, settings.motion_timeout, settings.max_states, least)
    if len(division.names) > MOST_STATES:
        raise InputError(
            f"The motion has {len(division.names)} states, and a model holds {MOST_STATES}. "
            "Use one label for each kind of noise."
        )
    return division


def _collect(
    takes: Sequence[NoiseRecording], division: Division, stores: list[_Store], size: int, lag: int
) -> Counter[str]:
    """Hand each usable piece to its state's store, and count the others by reason."""
    omitted: Counter[str] = Counter()
    place, channels = 0, 0
    for take, states in zip(takes, division.states, strict=True):
        changing = _changing(states, lag)
        place += 1
        for piece, state, unsettled in zip(_pieces(take, size), states, changing, strict=False):
            place += 1
            channels = channels or piece.shape[1]
            _check_piece(piece, take, channels, sum(store.limit for store in stores) // SPARE)
            if state < 0:
                omitted["without motion"] += 1
            elif unsettled:
                omitted["between states"] += 1
            elif not SILENCE < np.ptp(piece, axis=0).max() < np.inf:
                omitted["of silence"] += 1
            else:
                stores[state].add(piece, place)
    return omitted


def _check_piece(piece: Audio, take: NoiseRecording, channels: int, pieces_in_model: int) -> None:
    if piece.shape[1] != channels:
        raise InputError(
            f"{take.name} has {piece.shape[1]} channels, and the audio before it has {channels}. "
            "Train one model for each array."
        )
    if piece.nbytes * pieces_in_model > MAX_BYTES:
        raise InputError(
            f"The model could pass the limit of {MAX_BYTES >> 20} MB. "
            "Lower excerpt_seconds or max_states."
        )


def _changing(states: NDArray[np.intp], lag: int) -> NDArray[np.bool_]:
    """(pieces,) where motors are still on their way out of a steady state.

    Quicker changes, as from the joints of a walking leg, are the noise itself and stay in.
    """
    changing = np.zeros(len(states), bool)
    starts = np.flatnonzero(np.diff(states)) + 1
    for start in starts[np.diff(starts, prepend=0) * PIECE_SECONDS >= STEADY_SECONDS]:
        changing[start - 1 : start + lag] = True
    return changing


def _pieces(take: NoiseRecording, size: int) -> Iterator[Audio]:
    rest = None
    for block in take.blocks:
        audio = block if rest is None else np.concatenate([rest, block])
        whole = len(audio) - len(audio) % size
        yield from audio[:whole].reshape(-1, size, audio.shape[1])
        rest = audio[whole:]


def _spread(pieces: list[_Piece], count: int) -> list[_Piece]:
    """At most `count` pieces, in runs from first to last."""
    runs = [pieces[start : start + RUN_PIECES] for start in range(0, len(pieces), RUN_PIECES)]
    wanted = min(len(runs), -(-count // RUN_PIECES))
    chosen = np.linspace(0, len(runs), wanted, endpoint=False).astype(int)
    return [piece for run in chosen for piece in runs[run]][:count]


def _splice(pieces: list[_Piece], rate: int) -> tuple[Audio, list[int]]:
    """Join pieces, cross-fading where they were not neighbours; also give where each starts."""
    size, channels = pieces[0].audio.shape
    fade = round(FADE_SECONDS * rate)
    rise = np.sin(np.linspace(0, np.pi / 2, fade))[:, None]
    audio = np.empty((len(pieces) * size, channels), np.float32)
    starts, end, expected = [], 0, pieces[0].place
    for piece in pieces:
        overlap = 0 if piece.place == expected else fade
        start = end - overlap
        if overlap:
            audio[start:end] = rise[::-1] * audio[start:end] + rise * piece.audio[:fade]
        audio[end : start + size] = piece.audio[overlap:]
        starts.append(start)
        end, expected = start + size, piece.place + 1
    return audio[:end], starts


def _without_speech(pieces: list[_Piece], rate: int) -> list[_Piece]:
    audio, starts = _splice(pieces, rate)
    spoken = np.logical_or.reduceat(speech_like(audio, rate), starts)
    return [piece for piece, speech in zip(pieces, spoken, strict=True) if not speech]
