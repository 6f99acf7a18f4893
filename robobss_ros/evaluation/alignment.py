"""Find streams that do not line up with their references, which BSS Eval would score wrongly."""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from robobss_ros.evaluation.bss_eval import TAPS, lagged_products

REACH = 2**14  # samples searched either way: 1 s at 16 kHz
SIGNIFICANT = 12.0  # standard deviations; unrelated speech stays under about 8
LEAD = 64  # the delay that a moved signal is left with


def offsets(references: np.ndarray, signals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lag `(talkers, signals)` of each pair's strongest path, and how far it stands out.

    This is cross-correlation with the phase transform, which leaves a sharp peak at each path.
    """
    padded = np.pad(references, ((REACH - 1, REACH), (0, 0)))
    spectrum = fft.rfft(lagged_products(padded, signals, 2 * REACH))
    paths = np.abs(fft.irfft(np.exp(1j * np.angle(spectrum)) * (spectrum != 0)))
    paths = paths[:, :, TAPS:-TAPS]  # the cut ends of the correlation look like peaks
    spread = np.sqrt((paths**2).mean(axis=2))
    return paths.argmax(axis=2) + TAPS - REACH, paths.max(axis=2) / np.maximum(spread, 1e-30)


def align(
    references: np.ndarray,
    signals: np.ndarray,
    names: list[str],
    rate: int,
    speaking: Sequence[int],
) -> tuple[list[str], int]:
    """Move, in place, each signal whose talker arrives outside the lags that BSS Eval allows.

    Returns notes on what was moved, and on `speaking` talkers found nowhere; and the samples by
    which the last signal to be moved was delayed.
    """
    lags, strengths = offsets(references, signals)
    shift = 0
    notes = [
        f"Nothing resembles talker {talker} within {REACH / rate:.1f} s of its reference. "
        "Check that the reference belongs to this recording and starts with it."
        for talker in speaking
        if strengths[talker].max() < SIGNIFICANT
    ]
    for signal, talker in enumerate(strengths.argmax(axis=0)):
        lag = int(lags[talker, signal])
        if strengths[talker, signal] < SIGNIFICANT or 0 <= lag < TAPS:
            continue
        shift = LEAD - lag
        signals[:, signal] = np.roll(signals[:, signal], shift)
        signals[slice(shift) if lag < 0 else slice(shift, None), signal] = 0
        notes.append(
            f"{names[signal]} is {1000 * abs(lag) / rate:.1f} ms "
            f"{'ahead of' if lag < 0 else 'behind'} the reference, and was moved into line."
        )
    return notes, shift
