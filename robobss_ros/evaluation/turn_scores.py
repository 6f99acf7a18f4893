"""How well pieces of audio serve a recogniser, turn by turn. docs/evaluation.md has the method."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from robobss_ros.evaluation import metrics
from robobss_ros.evaluation.bss_eval import TAPS, Projections
from robobss_ros.evaluation.pieces import Piece
from robobss_ros.evaluation.runs import Run
from robobss_ros.evaluation.turns import LONGEST, TrueTurn, find_turns
from robobss_ros.evaluation.words import Recogniser, WordCounts
from robobss_ros.io.result_folder import UTTERANCES

Figures = dict[str, float | None]
CALL = 1.0  # s; a shorter turn is a call, too short for STOI and word scores
_HEARD = 0.0  # dB of SDR: the talker makes up most of the audio
_PRESENT = -6.0  # dB of SDR: the audio was offered for this turn, however poorly
_WORST_GAIN = -10.0  # dB, which a lost turn counts as


@dataclass(frozen=True)
class Verdict:
    """What became of one turn. `audio` is what `person`'s `pieces` hold of it; NaN is unknown."""

    turn: TrueTurn
    audio: np.ndarray
    person: str | None = None
    pieces: tuple[int, ...] = ()
    sdr: float = -np.inf
    sdr_gain: float = np.nan
    stoi: float = np.nan
    azimuth_error: float = np.nan

    @property
    def heard(self) -> bool:
        return self.sdr > _HEARD

    @property
    def call(self) -> bool:
        return self.turn.end - self.turn.start < CALL


@dataclass
class Tally:
    """The verdicts on one scene, or with `+` on several."""

    verdicts: list[Verdict] = field(default_factory=list)
    seconds: float = 0.0
    phantoms: int = 0
    right_person: int = 0
    words: WordCounts = field(default_factory=WordCounts)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(mine + vars(other)[name] for name, mine in vars(self).items()))

    def figures(self) -> Figures:
        """The figures that docs/evaluation.md names. One that does not exist is `None`."""
        every = self.verdicts
        errors = [v.azimuth_error for v in every if not np.isnan(v.azimuth_error)]
        figures = {
            "turns": len(every),
            "heard": _mean([v.heard for v in every]),
            "calls_heard": _mean([v.heard for v in every if v.call]),
            "phantoms": 60 * self.phantoms / self.seconds,
            "right_person": self.right_person / len(every) if every else np.nan,
            "azimuth_error": np.median(errors) if errors else np.nan,
            "sdr_gain": _mean([v.sdr_gain for v in every]),
            "stoi": _mean([v.stoi for v in every]),
        }
        figures |= {"wer": self.words.wer} if self.words.words else {}
        return dict(zip(figures, metrics.listed(np.array([*figures.values()])), strict=True))


def _mean(values: Sequence[float]) -> float:
    known = [value for value in values if not np.isnan(value)]
    return sum(known) / len(known) if known else np.nan


def judge(
    run: Run,
    turns: Sequence[TrueTurn],
    pieces: Sequence[Piece],
    recogniser: Recogniser | None = None,
) -> Tally:
    """Find each of `turns` in `pieces`. What is not offered in a piece is not heard."""
    verdicts = [_verdict(run, turn, pieces) for turn in turns]
    used = {index for verdict in verdicts for index in verdict.pieces}
    phantoms = sum(
        index not in used or len(piece.audio) > LONGEST * run.rate
        for index, piece in enumerate(pieces)
    )
    words = _words(run, verdicts, recogniser) if recogniser else WordCounts()
    return Tally(verdicts, len(run.streams) / run.rate, phantoms, _right_person(verdicts), words)


def _reference(run: Run, turn: TrueTurn) -> tuple[slice, np.ndarray]:
    """A turn's samples, with time for its end to arrive, and its talker's reference in them."""
    assert run.references is not None
    span = turn.span(run.rate)
    span = slice(span.start, min(span.stop + TAPS, len(run.streams)))
    return span, run.references[span, turn.talker]


def _verdict(run: Run, turn: TrueTurn, pieces: Sequence[Piece]) -> Verdict:
    """Each person's pieces are put together, and the person with the highest SDR has the turn."""
    span, reference = _reference(run, turn)
    near = {k: p for k, p in enumerate(pieces) if p.start < span.stop and p.stop > span.start}
    persons = list(dict.fromkeys(piece.person for piece in near.values()))
    signals = np.zeros((len(reference), len(persons) + 1), np.float32)
    for piece in near.values():
        part = piece.audio[max(span.start - piece.start, 0) : span.stop - piece.start]
        signals[max(piece.start - span.start, 0) :, persons.index(piece.person)][: len(part)] = part
    if run.microphone is not None:
        signals[:, -1] = run.microphone[span]
    projections = Projections.of(reference[:, None], signals)
    *sdrs, before = projections.sdr()[0]
    verdict = Verdict(turn, np.zeros_like(reference))
    stoi = np.nan if verdict.call else 0.0
    if np.isfinite(sdrs).any():
        best = int(np.nanargmax(sdrs))
        verdict = replace(verdict, audio=signals[:, best], sdr=sdrs[best])
        if not verdict.call:
            table = metrics.stoi_table(
                reference[:, None], signals, run.rate, projections.delays(), [(0, best)]
            )
            stoi = table[0, best]
        if verdict.sdr > _PRESENT:
            own = {k: piece for k, piece in near.items() if piece.person == persons[best]}
            main = max(
                own.values(), key=lambda p: min(p.stop, span.stop) - max(p.start, span.start)
            )
            verdict = replace(verdict, person=main.person, pieces=tuple(own))
            if turn.azimuth is not None:
                error = abs((main.azimuth - turn.azimuth + 180) % 360 - 180)
                verdict = replace(verdict, azimuth_error=np.nan_to_num(error, nan=180))
    return replace(verdict, sdr_gain=np.maximum(verdict.sdr - before, _WORST_GAIN), stoi=stoi)


def _right_person(verdicts: Sequence[Verdict]) -> int:
    """The most turns that are under the right name, when each talker has one of their own."""
    counts = Counter((v.turn.talker, v.person) for v in verdicts if v.person is not None)
    if not counts:
        return 0
    talkers, persons = (set(names) for names in zip(*counts, strict=True))
    table = np.array([[counts[talker, person] for person in persons] for talker in talkers])
    return int(table[linear_sum_assignment(table, maximize=True)].sum())


def _words(run: Run, verdicts: Sequence[Verdict], recogniser: Recogniser) -> WordCounts:
    """A turn can lose no more words than it has, or one loop of Whisper's would outweigh all."""
    spoken = [verdict for verdict in verdicts if not verdict.call]
    unknown = [_reference(run, v.turn)[1] for v in spoken if not v.turn.text]
    transcripts = iter(recogniser.transcribe(unknown, run.rate))
    total = WordCounts()
    texts = recogniser.transcribe([verdict.audio for verdict in spoken], run.rate)
    for verdict, heard in zip(spoken, texts, strict=True):
        counts = recogniser.count(verdict.turn.text or next(transcripts), heard)
        total += replace(counts, errors=min(counts.errors, counts.words))
    return total


def judge_offers(
    run: Run, offers: dict[str, list[Piece]], recogniser: Recogniser | None = None
) -> dict[str, Tally]:
    """`judge` each kind of piece against the run's turns.

    Without those, utterances are judged against the turns that the references show.
    """
    if run.references is None or not (run.turns or UTTERANCES in offers):
        return {}
    turns = run.turns or find_turns(run.references, run.rate)
    return {kind: judge(run, turns, pieces, recogniser) for kind, pieces in offers.items()}
