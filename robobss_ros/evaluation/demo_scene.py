"""The demo's scene: three people take turns to speak to a robot that drives among them."""

import numpy as np

from robobss_ros.evaluation.scene import Scene
from robobss_ros.evaluation.simulation.dialogue import say, stage
from robobss_ros.evaluation.simulation.motors import Drive
from robobss_ros.evaluation.simulation.rooms import ring
from robobss_ros.evaluation.simulation.speech import calls, sentences


def demo_scene() -> Scene:
    """19 s on a ring of 8 microphones, with two short calls and an interruption."""
    places = np.array([[2.4, -1.0, 0.9], [0.3, 1.9, 1.0], [-0.3, -1.3, 0.6]])
    script = [
        (0, calls("ljspeech")[1], 1.0),
        (0, sentences("ljspeech")[2], 2.7),
        (1, sentences("john")[0], 6.1),
        (2, sentences("cori")[3], 9.5),
        (0, sentences("ljspeech")[5], 11.4),
        (1, calls("john")[0], 14.0),
        (2, sentences("cori")[5], 15.2),
    ]
    return stage(
        [say(talker, said, start, places[talker]) for talker, said, start in script],
        19,
        microphones=ring(),
        drives=[Drive(5), Drive(4, 0.3), Drive(2, 0, 0.6), Drive(3.5, 0.25), Drive(4.5)],
        snr=8,
    )
