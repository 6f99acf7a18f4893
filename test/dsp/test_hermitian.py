import numba
import numpy as np

from robobss_ros.dsp.hermitian import factorise, multiply, packed, solve
from robobss_ros.dsp.lanes import LANES, spread, store


@numba.njit
def algebra(matrix, x):
    factor, solved, product = np.zeros_like(matrix), np.zeros_like(x), np.zeros_like(x)
    numbers = np.zeros((1, LANES), np.float32)
    factorise(matrix, spread(0.0), factor)
    store(numbers, (0,), solve(factor, x, solved))
    multiply(matrix, x, product)
    return solved, product, numbers


def run(matrices, vectors):
    solved, product, numbers = algebra(packed(matrices.transpose(1, 2, 0))[0], packed(vectors.T)[0])
    return (solved[:, 0] + 1j * solved[:, 1]).T, (product[:, 0] + 1j * product[:, 1]).T, numbers


def test_results_equal_numpy():
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(LANES, 5, 20, 2)) @ [1, 1j]
    matrices, x = samples @ samples.conj().swapaxes(1, 2), samples[..., 0]
    solved, product, numbers = run(matrices, x)
    expected = np.linalg.solve(matrices, x[..., None])[..., 0]
    np.testing.assert_allclose(solved, expected, atol=1e-5)
    np.testing.assert_allclose(product, np.einsum("fij,fj->fi", matrices, x), rtol=1e-4)
    np.testing.assert_allclose(numbers[0], np.sum(x.conj() * expected, 1).real, 1e-4)


def test_duplicate_channels_give_a_finite_solution():
    solved, _, _ = run(np.ones((LANES, 4, 4)), np.ones((LANES, 4)))
    np.testing.assert_allclose(solved.sum(1), 1, atol=1e-3)
