"""Which person each utterance belongs to, by voice and place together.

Each known person is a hypothesis, and so is a newcomer. The log-likelihood ratios of the voice and
of the place add to the log prior, and the likeliest wins. Times are seconds, bearings are radians
in the room, and points in the room's plane are complex numbers, in metres.
"""

import math
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from robobss_ros.tracking.speaker_embedding import SpeakerEmbedding, Voice

MOST_PERSONS, MOST_NUMBERS = 32, 64
"""How many people are remembered, and how many tracks and former numbers."""
MOST_PRECISION = 20.0
"""Of a remembered voice, which so goes on adapting."""
KEPT_PER_UTTERANCE, MOST_KEPT = 600.0, 86400.0
"""Whoever was heard longest ago is forgotten first, but each utterance buys this much time."""
NEWCOMER, NEWCOMER_PER_PERSON = 0.6, 0.1
"""A newcomer's prior weight, where someone who has just spoken has 1. It grows in a crowd."""
PRESENT_SECONDS, ABSENT = 300.0, 0.2
"""The prior weight of someone silent falls with this time constant, to this floor."""
STAYING, STAYING_SECONDS = 0.85, 900.0
"""The chance that someone speaks from where they did before, and its time constant."""
SIGHTING_WEIGHTS = np.array([1.0, 0.3, 0.1, 0.05])
"""Of someone's latest places, newest first."""
BEARING_ERROR, DRIFT = math.radians(9), math.radians(4)
"""Between two bearings of one place, and its growth with each metre between the viewpoints."""
DISTANCES = np.geomspace(0.6, 5, 24)
SAME_TRACK, SAME_STREAM = 15.0, 1.5
"""Likelihood ratios. A method without tracks has only its streams, which say less."""
OVERLAP_SECONDS, OVERLAPPING = 0.8, -5.0
"""Turns in two tracks that share more than their margins have this log ratio for one person."""
JOINING, JOINING_UTTERANCES = 2.5, 3
"""A newcomer proves to be someone known, if the evidence reaches this log ratio this soon."""


class Sighting(NamedTuple):
    """When and where an utterance came from, as seen from the robot's `position`."""

    track: int
    start: float
    end: float
    bearing: float
    position: complex

    def overlaps(self, other: "Sighting") -> bool:
        shared = min(self.end, other.end) - max(self.start, other.start)
        return self.track != other.track and shared > OVERLAP_SECONDS

    def ratios(self, points: np.ndarray, seen_from: complex) -> np.ndarray:
        """This bearing's likelihood for a talker at each of `points`, over that of any bearing."""
        miss = np.angle((points - self.position) * np.exp(-1j * self.bearing))
        spread = min(math.hypot(BEARING_ERROR, DRIFT * abs(self.position - seen_from)), 1)
        return math.sqrt(math.tau) / spread * np.exp(-0.5 * (miss / spread) ** 2)


@dataclass(eq=False)
class Person:
    number: int
    voice: Voice
    utterances: int = 0
    sightings: deque[Sighting] = field(default_factory=lambda: deque(maxlen=len(SIGHTING_WEIGHTS)))
    """Newest first."""

    def hear(self, voice: Voice, sighting: Sighting) -> None:
        self.voice = (self.voice + voice).at_most(MOST_PRECISION)
        self.utterances += 1
        self.sightings.appendleft(sighting)

    def presence(self, now: float) -> float:
        return ABSENT + (1 - ABSENT) * math.exp(-self._silence(now) / PRESENT_SECONDS)

    def kept_until(self) -> float:
        return self.sightings[0].end + min(KEPT_PER_UTTERANCE * self.utterances, MOST_KEPT)

    def overlaps(self, sighting: Sighting) -> bool:
        return any(map(sighting.overlaps, self.sightings))

    def may_be(self, other: "Person") -> bool:
        """Whether this is a newcomer, and `other` has not spoken since they came."""
        after = other.sightings[0].end < self.sightings[-1].start + OVERLAP_SECONDS
        return other is not self and self.utterances <= JOINING_UTTERANCES and after

    def place_ratio(self, new: Sighting) -> float:
        """The likelihood of `new` for this person, over that for someone who may be anywhere."""
        ratios = [self._same_place(old, new) for old in self.sightings]
        stayed = float(np.average(ratios, weights=SIGHTING_WEIGHTS[: len(ratios)]))
        staying = STAYING * math.exp(-self._silence(new.start) / STAYING_SECONDS)
        return staying * stayed + 1 - staying

    def _same_place(self, old: Sighting, new: Sighting) -> float:
        """By the track, and by the bearing, since either may fail. An array hears no distance, so
        the talker may be anywhere along the old bearing, but likelier where others cross it."""
        if not math.isfinite(old.bearing + new.bearing):
            if new.track < 0:
                return SAME_STREAM if old.track == new.track else 1 / SAME_STREAM
            return SAME_TRACK * (old.track == new.track)
        points = old.position + DISTANCES * np.exp(1j * old.bearing)
        weights = np.ones(len(points))
        for other in self.sightings:
            if math.isfinite(other.bearing):
                weights *= 1 + other.ratios(points, old.position)
        ratio = float(np.average(new.ratios(points, old.position), weights=weights))
        return ratio if new.track < 0 else (ratio + SAME_TRACK * (old.track == new.track)) / 2

    def _silence(self, now: float) -> float:
        return max(now - self.sightings[0].end, 0)


class Persons:
    """Numbers people from 1. A number never passes to somebody else, and some are skipped.

    A negative track stands for a stream of a method that has no tracks.
    """

    def __init__(self, rate: int) -> None:
        self.renamed: dict[int, int] = {}
        """Numbers that were given to a newcomer, and the known person that each proved to be."""
        self._rate, self._embedding = rate, SpeakerEmbedding()
        self._known: list[Person] = []
        self._by_track: dict[int, int] = {}
        self._unheard: set[int] = set()  # the numbers in `_by_track` that are only guesses
        self._count = 0

    @property
    def numbers(self) -> set[int]:
        """Those that still stand for somebody."""
        return {*(person.number for person in self._known), *self._by_track.values(), *self.renamed}

    def guess(self, track: int) -> int:
        """The person for a turn that has only begun: the track's last, or else a new number."""
        if track not in self._by_track:
            self._count += 1
            self._unheard.add(self._count)
        number = self._by_track.get(track, self._count)
        _remember(self._by_track, track, number)
        self._unheard.intersection_update(self._by_track.values())
        return number

    def identify(
        self,
        audio: np.ndarray,
        track: int,
        start: float,
        end: float,
        bearing: float,
        position: np.ndarray,
        silenced: Collection[int] = (),
    ) -> int:
        """The person who spoke a finished utterance.

        `bearing` is NaN if unknown, and is seen from the robot's (2,) `position`. To mistake
        somebody for one of the `silenced` would lose their words, so that takes firm evidence.
        """
        voice = self._embedding.voice(audio, self._rate)
        sighting = Sighting(track, start, end, bearing, complex(*position))
        return self.assign(voice, sighting, silenced)

    def assign(self, voice: Voice, sighting: Sighting, silenced: Collection[int] = ()) -> int:
        """As `identify`, for a voice that has been embedded."""
        guessed = self.guess(sighting.track)
        fresh = guessed in self._unheard
        self._unheard.discard(guessed)
        passes_mark = fresh and guessed in silenced  # to whoever this proves to be
        candidates = [
            each
            for each in self._known
            if not (passes_mark or each.number in silenced) or self._is_firm(each, voice, sighting)
        ]
        person = self._likeliest(candidates, voice, sighting)
        if person is None:
            self._count += not fresh
            person = Person(guessed if fresh else self._count, self._embedding.unknown)
            if len(self._known) == MOST_PERSONS:
                self._known.remove(min(self._known, key=Person.kept_until))
            self._known.append(person)
        elif fresh:
            self._rename(guessed, person.number)
        elif caller := next((each for each in self._known if each.number == guessed), None):
            evidence = self._embedding.compare(caller.voice, person.voice)
            if guessed not in silenced and person.number not in silenced:
                evidence += math.log(caller.place_ratio(sighting))
            if caller.may_be(person) and evidence > JOINING:
                self._join(caller, person)
        person.hear(voice, sighting)
        number = self._by_track[sighting.track] = self._joined(person).number
        return number

    def _is_firm(self, person: Person, voice: Voice, sighting: Sighting) -> bool:
        """Whether an utterance is in a track of the person's own, or clearly in their voice."""
        own = sighting.track > 0 and any(each.track == sighting.track for each in person.sightings)
        return own or self._embedding.compare(voice, person.voice) > JOINING

    def _likeliest(self, persons: list[Person], voice: Voice, sighting: Sighting) -> Person | None:
        """One of `persons`, or None for a newcomer."""
        crowd = sum(person.presence(sighting.start) for person in self._known)
        scores = [
            math.log(person.presence(sighting.start) * person.place_ratio(sighting))
            + self._embedding.compare(voice, person.voice)
            + OVERLAPPING * person.overlaps(sighting)
            for person in persons
        ]
        scores.append(math.log(NEWCOMER + NEWCOMER_PER_PERSON * crowd))
        return [*persons, None][int(np.argmax(scores))]

    def _joined(self, person: Person) -> Person:
        """A short call from a new place cannot be recognised, but what follows it can."""
        ratios = {
            other: self._embedding.compare(person.voice, other.voice)
            for other in self._known
            if person.utterances > 1 and person.may_be(other)
        }
        known = max(ratios, key=ratios.__getitem__, default=person)
        if ratios.get(known, 0) < JOINING:
            return person
        self._join(person, known)
        return known

    def _join(self, person: Person, known: Person) -> None:
        known.voice += person.voice
        known.utterances += person.utterances
        known.sightings.extendleft(reversed(person.sightings))
        self._known.remove(person)
        self._rename(person.number, known.number)

    def _rename(self, old: int, new: int) -> None:
        _remember(self.renamed, old, new)
        for numbers in (self.renamed, self._by_track):
            numbers.update({key: new for key, number in numbers.items() if number == old})


def _remember(numbers: dict[int, int], key: int, number: int) -> None:
    """Set an entry, and forget the one set longest ago if there are too many."""
    numbers.pop(key, None)
    numbers[key] = number
    if len(numbers) > MOST_NUMBERS:
        del numbers[next(iter(numbers))]
