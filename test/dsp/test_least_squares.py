import numpy as np
import pytest

from robobss_ros.dsp.least_squares import adjoint, covariance, spatial_covariance

RANDOM = np.random.default_rng(0)
SIGNALS = RANDOM.standard_normal((3, 4, 2 * 37)).astype(np.float32).view(np.complex64)


@pytest.mark.parametrize("second", [SIGNALS, SIGNALS[:, 1:3].copy()])
def test_covariance_is_the_weighted_mean_of_outer_products(second):
    weights = RANDOM.random((3, 37), np.float32)
    expected = (SIGNALS * weights[:, None]) @ adjoint(second) / 37
    np.testing.assert_allclose(covariance(SIGNALS, second, weights), expected, atol=1e-5)


def test_spatial_covariance_is_the_mean_of_outer_products():
    expected = SIGNALS @ adjoint(SIGNALS) / 37
    np.testing.assert_allclose(spatial_covariance(SIGNALS), expected, atol=1e-5)
