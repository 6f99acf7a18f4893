"""Read whatever libsndfile reads, as one file or as one file per microphone."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import soundfile

from robobss_ros.errors import InputError
from robobss_ros.io.container import Container
from robobss_ros.io.folders import natural_order
from robobss_ros.io.interface import Audio, Recording

_SAMPLE_FORMATS = {"PCM_16": "S16LE", "PCM_24": "S24LE", "PCM_32": "S32LE"}


class SoundFiles(Recording):
    """Sound files whose channels, side by side, are one array's."""

    def __init__(self, paths: list[Path]) -> None:
        self._files = files = [Container(path) for path in paths]
        rates = sorted({file.rate for file in files})
        if len(rates) > 1:
            raise InputError(f"the files of one array must share a rate, but these have {rates} Hz")
        lengths = [file.samples for file in files]
        super().__init__(paths, rates[0], sum(file.channels for file in files), min(lengths))
        if len({file.subtype for file in files}) == 1:
            self.sample_format = _SAMPLE_FORMATS.get(files[0].subtype, "F32LE")
        for file in files:
            if file.warning:
                self.warn(file.warning)
        if paths == sorted(paths) and paths != sorted(paths, key=natural_order):
            self.warn(
                "the channels are taken in the order given, "
                f"{', '.join(path.name for path in paths)}; give their folder for numerical order"
            )
        if max(lengths) > self.samples:
            self.warn(
                f"the files last from {self.duration:.2f} s to {max(lengths) / self.rate:.2f} s; "
                f"reading the first {self.duration:.2f} s of each"
            )

    def _stored(self, size: int) -> Iterator[Audio]:
        with ExitStack() as stack:
            files = [stack.enter_context(file.reading()) for file in self._files]
            for done in range(0, self.samples, size):
                count = min(size, self.samples - done)
                try:
                    if self.first and not done:
                        for file in files:
                            file.seek(self.first)
                    parts = [file.read(count, "float32", always_2d=True) for file in files]
                except soundfile.LibsndfileError:
                    parts = []
                if not parts or any(len(part) < count for part in parts):
                    raise InputError(
                        f"{self.name} is damaged after {(self.first + done) / self.rate:.2f} s; "
                        "read the parts around that with --start and --end"
                    )
                yield parts[0] if len(parts) == 1 else np.hstack(parts)


def is_mono(path: Path) -> bool:
    """Whether `path` is a sound file with one channel."""
    try:
        return path.is_file() and bool(soundfile.info(os.fsencode(path)).channels == 1)
    except (soundfile.LibsndfileError, TypeError):  # TypeError: a .raw file
        return False
