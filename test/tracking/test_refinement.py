import numpy as np

from robobss_ros.tracking.refinement import refine


def test_a_given_direction_follows_a_talker_nearby_and_ignores_others():
    given = np.radians([[170, 0], [20, 0]])
    nobody = [np.nan, np.nan]
    tracked = np.radians([[nobody, [90, 0]], [[-175, 30], [90, 0]], [nobody, [10, 5]]])
    expected = [[[170, 0], [20, 0]], [[-175, 30], [20, 0]], [[-175, 30], [10, 5]]]
    directions, speech = refine(given, tracked, np.full((3, 2), [0.9, 0.6]), given)
    np.testing.assert_allclose(np.degrees(directions), expected)
    assert speech.tolist() == [[0, 0], [0.9, 0], [0, 0.6]]
