"""Named scenes that are hard for a separator in one way each. Takes differ in room and voices."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from robobss_ros.evaluation.scene import Scene
from robobss_ros.evaluation.simulation.dialogue import dialogue
from robobss_ros.evaluation.simulation.hose import simulate_hose
from robobss_ros.evaluation.simulation.motors import Drive, legged
from robobss_ros.evaluation.simulation.robot import Talker, simulate
from robobss_ros.evaluation.simulation.rooms import Room, ring
from robobss_ros.evaluation.simulation.speech import VOICES

SECONDS = 15.0
ROOMS = (Room(reverberation=0.25), Room((7.0, 5.2, 3.0), (3.1, 2.7, 0.9), 0.45))


def _room(take: int) -> Room:
    return ROOMS[take % len(ROOMS)]


def _talkers(take: int, *azimuths: float) -> list[Talker]:
    """Talkers at the azimuths, all turned by an angle that depends on the take."""
    return [
        Talker(VOICES[(take + k) % len(VOICES)], (azimuth + 77 * take) % 360, 1.3 + 0.2 * k)
        for k, azimuth in enumerate(azimuths)
    ]


def clean(take: int) -> Scene:
    """One talker in a quiet room, whose direction is not given."""
    scene = simulate(_talkers(take, 20), SECONDS, room=_room(take), background_level=-45, seed=take)
    return replace(scene, directions=None)


def three(take: int) -> Scene:
    """Three talkers at once, two of them 70 degrees apart, with directions."""
    return simulate(_talkers(take, 10, 80, 220), SECONDS, room=_room(take), seed=take)


def walking(take: int) -> Scene:
    """One talker walks a quarter circle while another stands."""
    walker, other = _talkers(take, 0, 200)
    walker = replace(walker, walks_to=walker.azimuth + 90)
    return simulate([walker, other], SECONDS, room=_room(take), seed=take)


def footfalls(take: int) -> Scene:
    """One talker, 3 dB below a legged robot that stands, trots, and trots slowly."""
    scene = simulate(
        _talkers(take, 50),
        SECONDS,
        room=replace(_room(take), centre=(2.7, 2.3, 0.5)),
        drives=[Drive(3), Drive(6, 0.5), Drive(6, 0.25)],
        snr=-3,
        body=legged,
        calibration=[Drive(4), Drive(6, 0.3), Drive(6, 0.5)],
        seed=take,
    )
    return replace(scene, directions=None)


def bending(take: int) -> Scene:
    """A hose bends for 150 s, and someone calls for 3 s of them, 5 dB below its motors."""
    start = 40.0 + 55 * (take % 2)
    caller = replace(_talkers(take + 3, 100)[0], height=0.3, start=start, stop=start + 3)
    return simulate_hose(caller, 150, snr=-5, bend=20, seed=take)


def wheels(take: int) -> Scene:
    """Two standing talkers and a low robot with a 64 mm array, which drives and then turns."""
    first, second = (replace(talker, height=0.9) for talker in _talkers(take, 30, 150))
    return simulate(
        [replace(first, stop=11), replace(second, start=4)],
        SECONDS,
        microphones=ring(4, 0.032),
        room=replace(_room(take), centre=(2.7, 2.3, 0.5)),
        drives=[Drive(3), Drive(5, 0.4), Drive(1.5, 0, 0.7), Drive(5.5, 0.3)],
        snr=0,
        calibration=[Drive(4), Drive(4, 0.4), Drive(4, 0, 0.8)],
        seed=take,
    )


def drive_off() -> Scene:
    """Two people talk at once for 12 s. The robot stands, drives from 4 s, and slows at 8 s."""
    return simulate(
        [Talker("ljspeech", 45.0, start=0.2, first=2), Talker("john", 135.0, start=0.5)],
        12.0,
        drives=[Drive(4), Drive(4, 0.5), Drive(4, 0.2)],
        snr=3,
        calibration=[Drive(4), Drive(4, 0.2), Drive(4, 0.5)],
    )


CATALOGUE: dict[str, Callable[[int], Scene]] = {
    make.__name__: make for make in (clean, three, walking, footfalls, bending, wheels)
}
# Each is given a take, the seconds, and the microphones' positions or None.
DIALOGUES: dict[str, Callable[[int, float, np.ndarray | None], Scene]] = {
    "dialogue": dialogue,
    "driving": partial(dialogue, driving=True),
    "television": partial(dialogue, television=True),
}
