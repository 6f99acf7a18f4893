"""Read the weights that ship with the package."""

import functools
import zipfile
import zlib
from pathlib import Path

import numpy as np

from robobss_ros.dsp.lanes import aligned_zeros, grouped
from robobss_ros.errors import InputError

Weights = tuple[np.ndarray, ...]
FOLDER = Path(__file__).parent


def arranged(matrices: list[np.ndarray]) -> Weights:
    """(inputs + 1, outputs) `matrices` in the form that `layers` takes."""
    layers = []
    for matrix in matrices:
        by_group = grouped(matrix.astype(np.float32)).swapaxes(0, 1)
        layers.append(aligned_zeros(*by_group.shape[:2]))
        layers[-1][:] = by_group
    return tuple(layers)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays in a file of weights, whose checksums are tested as they are read."""
    try:
        with np.load(path, allow_pickle=False) as file:
            return dict(file)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"The weights in {path} are missing or damaged. Install robobss_ros again."
        ) from error


@functools.cache
def shipped(name: str, layers: int) -> Weights:
    """One network's weights. Kernels check no bounds, so a file of another make is refused."""
    path = FOLDER / f"{name}.npz"
    matrices = list(read_arrays(path).values())
    if len(matrices) != layers or not all(m.ndim == 2 and np.isfinite(m).all() for m in matrices):
        raise InputError(f"The weights in {path} are damaged. Install robobss_ros again.")
    return arranged(matrices)
