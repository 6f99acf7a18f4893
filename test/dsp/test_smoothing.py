import numpy as np
import pytest
from scipy.ndimage import uniform_filter

from robobss_ros.dsp.smoothing import smoothed


@pytest.mark.parametrize("reach", [(0, 0), (1, 0), (0, 2), (3, 7), (20, 40)])
def test_equals_a_uniform_filter(reach):
    values = np.random.default_rng(0).random((12, 30))
    expected = uniform_filter(values, 2 * np.array(reach) + 1, mode="nearest")
    np.testing.assert_allclose(smoothed(values, *reach), expected, rtol=1e-5)
