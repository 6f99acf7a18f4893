"""Find people talking in a recording that was meant to hold noise alone."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from robobss_ros.dsp.stft import stft
from robobss_ros.speech.detector import STEP_SECONDS, detector_framing
from robobss_ros.speech.recordings import spoken

_MARGIN_SECONDS = 0.25  # the detector is late at a word's start, and the room rings on


def speech_like(audio: NDArray[np.float32], rate: int) -> NDArray[np.bool_]:
    """(samples,) where `audio`, (samples, channels) of one motion state, sounds like speech."""
    framing, margin = detector_framing(rate), round(_MARGIN_SECONDS / STEP_SECONDS)
    near = ndimage.binary_dilation(spoken(stft(audio, framing), framing), iterations=margin)
    return near[np.minimum(np.arange(len(audio)) // framing.hop + 1, len(near) - 1)]
