"""Record live audio and motion, and train a noise model on them."""

import re
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from robobss_ros.ego_noise.motion import MotionLog, Reading
from robobss_ros.errors import InputError
from robobss_ros.io.pcm import Block
from robobss_ros.io.recordings import open_recording
from robobss_ros.io.timeline import StampTimeline
from robobss_ros.settings import Settings

LONGEST = 1800.0  # s


class ModelFolder:
    """The models that live training has saved for one separation node, by its full name.

    They are numbered, since the clock of a robot may start from 1970 at each boot.
    """

    def __init__(self, folder: str, node: str) -> None:
        self._folder = Path(folder).expanduser().absolute()
        self._prefix = f"noise-{node.strip('/').replace('/', '.')}-"

    def latest(self) -> Path | None:
        return self._last()[1]

    def new(self) -> Path:
        name = f"{self._prefix}{self._last()[0] + 1:03}-{time.strftime('%Y%m%d-%H%M%S')}.npz"
        return self._folder / name

    def _last(self) -> tuple[int, Path | None]:
        pattern = re.compile(re.escape(self._prefix) + r"(\d+)-\d{8}-\d{6}\.npz")
        found = ((pattern.fullmatch(path.name), path) for path in self._folder.glob("*.npz"))
        return max(((int(name[1]), path) for name, path in found if name), default=(0, None))


class LiveTraining:
    """Audio goes to a temporary file, so memory stays flat. Stamps are in nanoseconds.

    Attributes:
        problem: why it has stopped recording, or "". What came before can still be trained on.
    """

    def __init__(self, settings: Settings) -> None:
        self.problem = ""
        self._settings = settings
        self._folder = tempfile.TemporaryDirectory(prefix="robobss-training-")
        self._path = Path(self._folder.name) / "live audio.wav"
        self._file: soundfile.SoundFile | None = None
        self._timeline = StampTimeline(1)
        self._motion = MotionLog()
        self._early: list[tuple[int, Reading]] = []

    @property
    def seconds(self) -> float:
        return self._timeline.position / self._timeline.rate

    def add(self, blocks: list[Block], readings: list[tuple[int, Reading]], now: int) -> None:
        """Record what has arrived. Readings from before any audio wait for it."""
        if self.problem:
            return
        self._early = (self._early + readings)[-1000:]
        try:
            for block in blocks:
                self._write(block, now)
            if self._file:
                for stamp, reading in self._early:
                    self._motion.add(self._timeline.seconds(stamp), reading)
                self._early = []
        except (InputError, OSError, soundfile.SoundFileError) as error:
            self.problem = f"Recording stopped after {self.seconds:.0f} s: {error}"

    def finish(self, folder: ModelFolder) -> tuple[Path, str]:
        """Train, and save the model in `folder` under a new name. Returns it and the report."""
        from robobss_ros.pipeline.training import train_on

        try:
            if self._file is None:
                raise InputError("No audio arrived. Start acquisition, and train again.")
            self._file.close()
            recording = open_recording(self._path, self._settings)
            model, report = train_on([recording], [self._motion.motion()], self._settings)
            path = folder.new()
            model.save(path)
            return path, f"{report}\n{self.problem}".strip()
        finally:
            self.discard()

    def discard(self) -> None:
        if self._file:
            self._file.close()
        self._folder.cleanup()

    def _write(self, block: Block, now: int) -> None:
        rate, channels = block.format.rate, block.format.channels
        stamp = block.stamp
        if self._file is None:
            self._file = soundfile.SoundFile(
                self._path, "w", rate, channels, "FLOAT", format="RF64"
            )
            self._timeline, stamp = StampTimeline(rate), stamp or now
        if (rate, channels) != (self._file.samplerate, self._file.channels):
            raise InputError(f"the audio changed to {block.format}.")
        if self.seconds >= LONGEST:
            raise InputError("that is the limit. Call stop_training.")
        lost = self._timeline.place(stamp, len(block.audio)).lost
        for done in range(0, lost, rate):  # training leaves silence out
            self._file.write(np.zeros((min(rate, lost - done), channels), np.float32))
        self._file.write(block.audio)
