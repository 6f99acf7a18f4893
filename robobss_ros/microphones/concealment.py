"""Stand in for values that are no samples: NaN, infinity and garbage."""

import numpy as np

from robobss_ros.dsp.jit import kernel

_LOUDEST = 1e6  # times full scale; beyond it a sample is garbage, and its square would overflow
_LONGEST = 0.02  # s of a run that is bridged


@kernel
def _bridge(
    audio: np.ndarray, valid: np.ndarray, before: np.ndarray, runs: np.ndarray, longest: int
) -> None:
    """Continue each channel that is not `valid` with the mean slope of those that are."""
    for n in range(len(audio)):
        slope, count = 0.0, 0
        for m in range(len(runs)):
            if valid[n, m] and not runs[m]:
                slope, count = slope + audio[n, m] - before[m], count + 1
        for m in range(len(runs)):
            runs[m] = 0 if valid[n, m] else runs[m] + 1
            if count and 0 < runs[m] <= longest:
                audio[n, m] = before[m] + slope / count
            before[m] = audio[n, m]


class Concealment:
    """Bridges a short run in some channels, which costs less than to leave them out for it.

    The rest of a longer run becomes zeros, as does a run in all channels.

    Attributes:
        counts: (channels,) how many values were no samples.
    """

    def __init__(self, rate: int, channels: int) -> None:
        self.counts, self._runs = np.zeros((2, channels), np.int64)
        self._before, self._longest = np.zeros(channels, np.float32), round(_LONGEST * rate)
        self._bridge(np.zeros((0, channels), np.float32), np.zeros((0, channels), bool))  # compiles

    def push(self, block: np.ndarray) -> np.ndarray:
        """A finite float32 copy of (samples, channels)."""
        if float(np.vdot(block, block)) < _LOUDEST**2:
            audio = np.array(block, np.float32, order="C")
            if len(audio):
                self._before[:], self._runs[:] = audio[-1], 0
            return audio
        valid = np.ascontiguousarray(np.abs(block) < np.float32(_LOUDEST))
        self.counts += len(valid) - valid.sum(axis=0)
        audio = np.array(np.where(valid, block, 0), np.float32, order="C")
        self._bridge(audio, valid)
        return audio

    def _bridge(self, audio: np.ndarray, valid: np.ndarray) -> None:
        _bridge(audio, valid, self._before, self._runs, self._longest)
