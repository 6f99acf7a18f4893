"""One sound file, judged by what it holds. libsndfile alone believes the header.

A recorder that is killed, or writes to a pipe, leaves a wrong length there.
"""

from __future__ import annotations

import io
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import soundfile

from robobss_ros.errors import InputError

_WIDTHS = {"PCM_S8": 1, "PCM_U8": 1, "ULAW": 1, "ALAW": 1, "PCM_16": 2, "PCM_24": 3}
_WIDTHS |= {"PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
# The containers of plain samples, each with the layout of a chunk's name and size.
_CHUNKS = {"WAV": "<4sI", "WAVEX": "<4sI", "RF64": "<4sI", "AIFF": ">4sI", "AU": ">4sI"}
_CHUNKS |= {"CAF": ">4sQ"}
# libsndfile logs the size that a header states beside the one that the file allows.
_SIZES = re.compile(r"^\s*(?:data|SSND|riff|Riff size|Data Size)\s*: (\d+) \(should be (\d+)", re.M)
_UNKNOWN = 2**63 - 1  # libsndfile's length of a stream that states none
_PROBE = 4096  # samples at a time, in the search for the end of a file
_SLACK = 1024  # bytes of tags and padding that may follow the audio
_PADDING = 3000  # samples that an encoder may add at the end
_REWRITE = "rewrite it with `ffmpeg -i FILE -c:a pcm_f32le -rf64 auto new.wav`"


class _Sequential(soundfile.SoundFile):
    """soundfile seeks after every read, which fails at the end of a stream of unknown length."""

    def seekable(self) -> bool:
        return False


class _Headless(io.FileIO):
    """A file that seems to begin at `offset`."""

    offset = 0

    def seek(self, position: int, whence: int = os.SEEK_SET, /) -> int:
        return super().seek(position + self.offset * (whence == os.SEEK_SET), whence) - self.offset

    def tell(self) -> int:
        return super().tell() - self.offset


class Container:
    """A sound file, measured.

    Attributes:
        samples: how many can be read.
        warning: how it differs from its header, or "".
    """

    def __init__(self, path: Path) -> None:
        self.path, self.warning = path, ""
        self._offset = 0
        self._raw: dict[str, Any] = {}  # how to read it from there on, if not by its header
        with self._opened() as (file, sound):
            self.rate, self.channels = int(sound.samplerate), int(sound.channels)
            self.subtype, self.samples = str(sound.subtype), int(sound.frames)
            self._size = os.fstat(file.fileno()).st_size
            head = os.pread(file.fileno(), min(file.tell(), 1 << 20), 0)
            self._check_order(sound, head)
            if sizes := _SIZES.search(sound.extra_info):
                self._compare(int(sizes[2]), int(sizes[1]), in_bytes=True)
            if self.subtype in _WIDTHS and sound.format in _CHUNKS:
                self._measure_plain(file, sound)
            else:
                self._measure_coded(file, sound, head)

    @contextmanager
    def reading(self) -> Iterator[soundfile.SoundFile]:
        """The open file. Each `read` needs a count."""
        with self._opened() as (_, sound):
            yield sound

    @contextmanager
    def _opened(self) -> Iterator[tuple[_Headless, soundfile.SoundFile]]:
        if not self.path.is_file() or not os.access(self.path, os.R_OK):
            raise InputError(f"cannot read {self.path}; it must be a file that this user may read")
        with _Headless(self.path) as file:
            file.offset = self._offset
            file.seek(0)
            try:
                # libsndfile closes a descriptor that it fails to open, whatever it is told.
                sound = _Sequential(file if self._raw else os.dup(file.fileno()), **self._raw)
            except soundfile.LibsndfileError as error:
                raw = self.path.suffix.lower() == ".raw"
                reason = "it has no header" if raw else error.error_string.rstrip(".")
                raise InputError(
                    f"{self.path} is not a sound file that can be read ({reason}); "
                    "convert it to WAV or FLAC"
                ) from error
            with sound:
                yield file, sound

    def _check_order(self, sound: soundfile.SoundFile, head: bytes) -> None:
        """Some encoders move channels into the codec's surround order, and some do not."""
        moves = {"VORBIS": (3, 5, 6, 7, 8), "OPUS": (3, 5, 6, 7, 8), "ALAC": range(3, 9)}
        kept = b"ENCODER=libsndfile" in head or "(no channel order)" in sound.extra_info
        if self.channels in moves.get(self.subtype.split("_")[0], ()) and not kept:
            raise InputError(
                f"{self.path} holds {self.channels} channels as surround sound, whose encoder may "
                "have changed their order and filtered one. Use the original WAV or FLAC, or "
                "decode it with the program that encoded it, as in `ffmpeg -i FILE new.wav`"
            )

    def _compare(self, held: int, stated: int, in_bytes: bool = False) -> None:
        # A writer that cannot know the length states about the most that 31 or 32 bits hold.
        placeholder = in_bytes and any(abs(stated - 2**bits) <= 2**24 + 256 for bits in (31, 32))
        if held < stated < _UNKNOWN and not placeholder:
            self.warning = (
                f"{self.path} is cut short: reading the {self.samples / self.rate:.2f} s that it "
                f"holds, {held / stated:.0%} of what its header states"
            )

    def _measure_plain(self, file: _Headless, sound: soundfile.SoundFile) -> None:
        """Take whatever follows the stated samples as more of them, unless it is chunks."""
        sound.seek(0)
        start, width = file.tell(), self.channels * _WIDTHS[self.subtype]
        held, layout = (self._size - start) // width, _CHUNKS[sound.format]
        if sound.endian == "BIG":
            layout = layout.replace("<", ">")
        if held <= self.samples or self._is_chunks(file, start + self.samples * width, layout):
            return
        self.warning = (
            f"the header of {self.path} states {self.samples / self.rate:.2f} s, but "
            f"{held / self.rate:.2f} s follow it; reading them all"
        )
        usual = "BIG" if layout[0] == ">" else "LITTLE"
        self.samples, self._offset = held, start
        self._raw = {"format": "RAW", "samplerate": self.rate, "channels": self.channels}
        self._raw |= {"subtype": self.subtype, "endian": sound.endian.replace("FILE", usual)}

    def _is_chunks(self, file: _Headless, start: int, layout: str) -> bool:
        """Whether the file holds only chunks or an ID3 tag from `start` on."""
        position, length = start, struct.calcsize(layout)
        while len(head := os.pread(file.fileno(), length + 1, position)) > length:
            padded = position % 2 and not head[:1].isalnum()
            name, size = struct.unpack_from(layout, head, padded)
            if name in (b"RIFF", b"RF64", b"FORM", b"data"):
                raise InputError(f"{self.path} has a second header; split it into its recordings")
            if name in (b"ID3\2", b"ID3\3", b"ID3\4"):
                return True
            if not re.fullmatch(rb"[\w ]{4}", name) or position + size > self._size:
                tagged = name[:3] == b"TAG" or position > start
                return tagged and self._size - position < _SLACK
            position += padded + length + size
        return position > start or self._size - start <= start % 2 or head[:4].isalpha()

    def _measure_coded(self, file: _Headless, sound: soundfile.SoundFile, head: bytes) -> None:
        """Decode the last stated sample, and see whether the file ends there."""
        stated = self.samples
        with suppress(soundfile.LibsndfileError):
            if 0 < stated < _UNKNOWN and sound.seek(stated - 1) >= 0 and len(sound.read(1)):
                unread = self._size - file.tell()
                if "lacks an end-of-stream" in sound.extra_info:
                    self._say_broken()
                elif unread > _SLACK / 4 + _PADDING * file.tell() / stated:
                    self.warning = (
                        f"the header of {self.path} accounts for {stated / self.rate:.2f} s, so "
                        f"the last {unread / self._size:.0%} of the file is not read; {_REWRITE}"
                    )
                return
        self.samples = 0
        with self.reading() as sound:
            try:
                while count := len(sound.read(_PROBE, "int16")):
                    self.samples += count
            except soundfile.LibsndfileError:
                self._say_broken()
            if sound.format != "MP3" or re.search(rb"Xing|Info", head):  # or it is an estimate
                self._compare(self.samples, stated)

    def _say_broken(self) -> None:
        seconds = self.samples / self.rate
        self.warning = f"{self.path} is cut short or damaged: reading its first {seconds:.2f} s"
