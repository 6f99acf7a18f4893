import numpy as np

from robobss_ros.dsp.stft import Framing
from robobss_ros.pipeline.timeline import Steps, Timeline


def test_a_later_word_replaces_a_forecast_and_forgetting_keeps_the_present():
    steps = Steps("a")
    for start, value in ((10, "b"), (30, "forecast"), (20, "c")):
        steps.set(start, value)
    assert list(steps.at(range(0, 40, 10))) == ["a", "b", "c", "c"]
    steps.forget(15)
    assert list(steps.at(range(15, 21, 5))) == ["b", "c"]


def test_frames_get_the_state_and_the_integrated_yaw_of_their_middle():
    timeline = Timeline(1000, channels=2)
    timeline.state.set(250, "drive,turn")
    timeline.move(100, 2.0, 0j, False)
    timeline.move(300, 0.0, 0j, False)
    cues = timeline.cues(100, 5, Framing(1000, 200, 100), ["still", "drive", "turn"])
    np.testing.assert_allclose(cues.time, [0, 0.1, 0.2, 0.3, 0.4])
    np.testing.assert_allclose(cues.yaw, [0, 0, 0.2, 0.4, 0.4], atol=1e-12)
    assert cues.states.tolist() == [[True] * 3] * 3 + [[False, True, True]] * 2
