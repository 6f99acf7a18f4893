"""What a separation method is given, and what it must do."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from robobss_ros.cues import Cues
from robobss_ros.dsp.stft import Framing
from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.microphones.geometry import Array
from robobss_ros.settings import Settings


@dataclass(frozen=True)
class Setup:
    """Everything that is known before the first frame."""

    settings: Settings
    framing: Framing
    channels: int
    streams: int
    array: Array | None = None
    noise_model: NoiseModel | None = None

    def reference(self, healthy: np.ndarray) -> int:
        """The reference microphone, or the next one that the (channels,) mask calls healthy."""
        chosen = self.settings.reference
        return (
            chosen
            if healthy[chosen]
            else (chosen + int(np.roll(healthy, -chosen).argmax())) % len(healthy)
        )


class Separator(ABC):
    """Turns (frames, channels, bins) spectra into (frames, streams, bins), both complex64.

    A causal separator returns one frame for each, and the same however they are grouped into
    calls. A batch separator may hold frames back until a later call or `flush`.
    """

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.events: Counter[str] = Counter()
        """What went wrong and was put right, for diagnostics."""

    @abstractmethod
    def process(self, spectra: np.ndarray, cues: Cues) -> np.ndarray:
        """Separate one frame or more."""

    def flush(self) -> np.ndarray:
        """The frames that were held back."""
        return np.zeros((0, self.setup.streams, self.setup.framing.bins), np.complex64)

    def hindsight(self, stream: int, frames: range) -> Iterator[np.ndarray | None] | None:
        """Filter a stream's `frames` again with all that is known now. None keeps them as given.

        `frames` count from the first, span at most 12 s and end at most 1 s ago. The caller
        advances the iterator once a frame, and drops it if the talker goes on. It gives None while
        it works, and at last the (len(frames), bins) spectra.
        """
        return None

    def located(self, cues: Cues) -> Cues:
        """The cues of the frames last returned, with its own talkers if it finds them itself."""
        return cues

    def warnings(self) -> list[str]:
        """What makes the output worse at present, for diagnostics."""
        return []

    def retune(self, settings: Settings) -> None:
        """Take new live settings. Method, framing, streams and model stay as they are."""
        self.setup = replace(self.setup, settings=settings)

    def recalibrate(self, change: np.ndarray, model: NoiseModel | None) -> None:
        """The microphones' calibration has changed, which happens a few times, mostly at the start.

        From the next frame on, spectra are the (channels, bins) `change` times what they would
        have been. `model` has its excerpts in the new calibration.
        """
        self.setup = replace(self.setup, noise_model=model)


BatchMethod = Callable[[Setup, np.ndarray, Cues], np.ndarray]
"""Separates one window of a recording, looking ahead freely."""
