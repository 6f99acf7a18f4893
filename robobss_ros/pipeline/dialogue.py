"""From streams to utterances: who is speaking, and each finished turn, filtered again."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from robobss_ros.dsp.stft import Framing
from robobss_ros.pipeline.attention import Attention, Standing
from robobss_ros.pipeline.output import Output, Utterance
from robobss_ros.pipeline.turns import Frame, Turn, Turns
from robobss_ros.settings import Settings
from robobss_ros.tracking.persons import Persons

Hindsight = Callable[[int, int, int], Iterator[np.ndarray | None]]
"""Takes a stream, a start and an end. Gives None for each hop of work, then any better audio."""


@dataclass
class _Draft:
    """What is known of a turn's utterance so far."""

    track: int = -1
    person: int = 0
    standing: Standing = field(default_factory=Standing)
    span: tuple[int, int] | None = None
    """What `audio` and `work` cover."""
    audio: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    work: Iterator[np.ndarray | None] | None = None

    def advance(self) -> None:
        if self.work is None:
            return
        try:
            if (audio := next(self.work)) is not None:
                self.audio, self.work = audio, None
        except StopIteration:
            self.work = None


class Dialogue:
    """Adds persons, attention and utterances to the outputs of one pipeline.

    The second filtering starts as soon as voice activity falls, and is dropped if the talker goes
    on. It thus runs during the pause that ends the turn, and adds next to no delay.
    """

    def __init__(self, settings: Settings) -> None:
        self.attention = Attention(settings)
        self._rate, self._now = settings.rate, 0
        self._turns = Turns(settings.rate)
        self.persons = Persons(settings.rate)
        self._drafts: dict[Turn, _Draft] = {}
        self._ended: deque[tuple[Turn, _Draft]] = deque()

    def push(
        self, output: Output, framing: Framing, pause: float, hindsight: Hindsight | None
    ) -> Output:
        """Complete the next `output`. Without `hindsight`, no utterances are made."""
        turns, talkers = self._turns, output.talkers
        turns.hear(output.audio)
        self.attention.rename(self.persons.renamed)
        if not len(talkers.time):
            return output
        ends = np.rint(talkers.time * self._rate).astype(int) - framing.delay // 2 + framing.hop
        ends = np.minimum(np.maximum(ends, self._now), turns.received)
        columns = talkers.directions, talkers.tracks, talkers.active, talkers.yaw, talkers.position
        rows = zip(*(column.tolist() for column in (ends, *columns)), strict=True)
        for t, frame in enumerate(map(Frame._make, rows)):
            self._end(turns.step(frame, pause), hindsight)
            under_way = {turn: self._draft(turn, hindsight) for turn in turns.open.values()}
            standings = {turn: (each.person, each.standing) for turn, each in under_way.items()}
            for stream, person in self.attention.step(frame, standings).items():
                talkers.persons[t, stream] = person
            talkers.attended[t] = self.attention.stream
            for draft in (*under_way.values(), *(draft for _, draft in self._ended)):
                draft.advance()
            output.utterances += self._deliver()
        self._now = int(ends[-1])
        turns.forget(self._now)
        return output

    def end_turns(self, hindsight: Hindsight | None) -> list[Utterance]:
        """Deliver all that has been heard, at once."""
        self._end(self._turns.end_all(), hindsight)
        for _, draft in self._ended:
            while draft.work:
                draft.advance()
        return self._deliver()

    def _draft(self, turn: Turn, hindsight: Hindsight | None) -> _Draft:
        """Bring a turn's draft up to date."""
        draft = self._drafts.get(turn) or self._drafts.setdefault(turn, _Draft())
        if draft.track != turn.track:
            draft.track, draft.person = turn.track, self.persons.guess(_source(turn))
        span = None if turn.speaking or not hindsight else (turn.start, turn.end)
        if span != draft.span:
            draft.span, draft.work = span, None
            if span and hindsight:
                draft.audio = self._turns.audio(turn.stream, *span)
                if not self.attention.is_background(0, draft.standing):
                    draft.work = hindsight(turn.stream, *span)
        return draft

    def _end(self, turns: list[Turn], hindsight: Hindsight | None) -> None:
        for turn in turns:
            if turn not in self._drafts:  # a piece of a long turn, which starts its count anew
                whole = self._drafts[self._turns.open[turn.stream]]
                self._drafts[turn], whole.standing = replace(whole), Standing()
            draft = self._draft(turn, hindsight)
            del self._drafts[turn]
            placed = self.attention.is_background(0, draft.standing)
            if draft.span and turn.start < turn.end and not placed:
                self._ended.append((turn, draft))

    def _deliver(self) -> list[Utterance]:
        """The utterances that are ready, in the order in which their turns ended."""
        ready = []
        while self._ended and not self._ended[0][1].work:
            turn, draft = self._ended.popleft()
            middle = turn.middle()
            direction = np.array(middle.directions[turn.stream])
            person = self.persons.identify(
                draft.audio,
                _source(turn),
                turn.start / self._rate,
                turn.end / self._rate,
                direction[0] + middle.yaw,
                np.array(middle.position),
                self.attention.silenced,
            )
            self.attention.rename(self.persons.renamed)
            attended = self.attention.attended(person, draft.standing)
            if not self.attention.is_background(person, draft.standing):
                whose = turn.stream, turn.track, person, direction, attended
                turned = middle.yaw - turn.frames[0].yaw
                ready.append(Utterance(turn.start, draft.audio, *whose, turned))
        return ready


def _source(turn: Turn) -> int:
    """A turn's track or, for the methods that have none, a number of its stream's own."""
    return turn.track or -1 - turn.stream
