"""Correct directions that the user gave only roughly, from the tracker's."""

import numpy as np

from robobss_ros.microphones.geometry import wrapped

_REACH = np.radians(24)
"""A tracked talker further than this in azimuth from a given direction is somebody else."""


def refine(
    given: np.ndarray, tracked: np.ndarray, speech: np.ndarray, latest: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(T, K, 2) directions for the K `given` ones, and (T, K) probabilities of speech from there.

    `tracked` is (T, N, 2), NaN for nobody, with (T, N) `speech`. A tracked talker belongs to the
    nearest given direction. Without one, a stream stays as it is in `latest`, the (K, 2) result
    for the frame before.
    """
    difference = tracked[:, None, :, 0] - given[:, None, 0]
    distance = np.nan_to_num(np.abs(wrapped(difference)), nan=np.inf)
    distance[distance > distance.min(1, keepdims=True)] = np.inf
    nearest = np.take_along_axis(tracked, distance.argmin(2)[..., None], 1)
    rows = np.arange(1, len(tracked) + 1)[:, None] * (distance.min(2) < _REACH)
    choices = np.concatenate([latest[None], nearest])
    directions = np.take_along_axis(choices, np.maximum.accumulate(rows)[..., None], 0)
    return directions, (speech[:, None] * (distance < _REACH)).max(2)
