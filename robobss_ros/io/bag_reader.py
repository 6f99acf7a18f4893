"""Messages from a bag of any storage: mcap, sqlite3 or ROS 1, split, compressed or cut short."""

from __future__ import annotations

import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

import yaml
from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection, MessageDefinitionFormat

from robobss_ros.errors import InputError
from robobss_ros.io.bag_salvage import Record, Topic, decompress, salvage, zstd
from robobss_ros.io.bag_types import types_for
from robobss_ros.io.folders import BAG_SUFFIXES, files_in, natural_order

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # CDR starts with a zero, so this marks a compressed message


class BagReader:
    """Reads each storage file by itself, since metadata.yaml may be absent or at odds with them.

    `rosbags` raises errors of many kinds on a damaged file, so every one counts as damage here.
    """

    def __init__(self, paths: list[Path]) -> None:
        self.topics: dict[str, Topic] = {}  # those that hold messages
        self.stated: dict[str, int] = {}  # messages per topic, according to the metadata
        self.damaged: set[str] = set()  # names of the files that cannot be read to their end
        self.undecodable: set[str] = set()  # topics with messages that do not fit their type
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._decoders: dict[Topic, list[Callable[[bytes], Any]]] = {}
        self._files: list[Path] = []
        # A shell lists part 10 before part 2.
        for path in sorted(paths, key=natural_order) if _are_parts(paths) else paths:
            if path.is_dir():
                self.stated.update(_stated_counts(path))
            files = files_in(path, BAG_SUFFIXES) if path.is_dir() else [path]
            # `ros2 bag play` leaves an unpacked copy beside a compressed file.
            copies = {file.with_suffix("") for file in files if file.suffix == ".zstd"}
            self._files += [self._readable(file) for file in files if file not in copies]
        for file in self._files:
            for topic in self._topics_of(file):
                self.topics.setdefault(topic.name, topic)

    def messages(self, names: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """Each message on the topics `names`, with its topic and the time of its recording."""
        for file in self._files:
            for topic, time, data in self._records(file, names):
                if topic not in self._decoders:
                    self._decoders[topic] = _decoders(topic, ros1=file.suffix.lower() == ".bag")
                for decode in self._decoders[topic]:
                    try:
                        packed = data[:4] == _ZSTD_MAGIC
                        message = decode(decompress(data, b"zstd") if packed else data)
                    except Exception:
                        continue
                    yield topic.name, time, message
                    break
                else:
                    self.undecodable.add(topic.name)

    def _topics_of(self, file: Path) -> set[Topic]:
        try:
            with _open(file) as reader:
                return {_topic(each) for each in reader.connections if each.msgcount}
        except Exception:
            return {topic for topic, _, _ in self._salvaged(file)}

    def _records(self, file: Path, names: Collection[str]) -> Iterator[Record]:
        done = 0
        try:
            with _open(file) as reader:
                wanted = [each for each in reader.connections if each.topic in names]
                topics = {each.id: _topic(each) for each in wanted}
                for connection, time, data in reader.messages(wanted) if wanted else ():
                    yield topics[connection.id], time, data
                    done += 1
        except Exception:
            records = (record for record in self._salvaged(file) if record[0].name in names)
            yield from (record for index, record in enumerate(records) if index >= done)

    def _salvaged(self, file: Path) -> Iterator[Record]:
        self.damaged.add(file.name)
        with suppress(Exception):
            yield from salvage(file)

    def _readable(self, file: Path) -> Path:
        """The file, or a temporary copy if it is compressed or its end is in SQLite's own log."""
        log = Path(f"{file}-wal")
        if file.suffix != ".zstd" and not (log.is_file() and log.stat().st_size):
            return file
        self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="robobss-")
        copy = Path(tempfile.mkdtemp(dir=self._scratch.name), file.name.removesuffix(".zstd"))
        try:
            if file.suffix == ".zstd":
                with zstd.open(file) as source, copy.open("wb") as target:
                    shutil.copyfileobj(source, target)
            else:
                for each in (file, log):
                    shutil.copyfile(each, copy.with_name(each.name))
                with closing(sqlite3.connect(copy)) as database:
                    database.execute("PRAGMA journal_mode=DELETE")
        except (EOFError, zstd.ZstdError, sqlite3.Error):
            self.damaged.add(copy.name)
        except OSError as error:
            raise InputError(
                f"cannot unpack {file} into {self._scratch.name}: {error.strerror}; "
                "point TMPDIR at a disk with room for it"
            ) from error
        return copy


def _are_parts(paths: list[Path]) -> bool:
    return paths == sorted(paths) and len({path.parent for path in paths}) == 1


def _open(file: Path) -> rosbag1.Reader | rosbag2.Reader:
    return rosbag1.Reader(file) if file.suffix.lower() == ".bag" else rosbag2.Reader(file)


def _topic(connection: Connection) -> Topic:
    usable = connection.msgdef.format == MessageDefinitionFormat.MSG
    return Topic(connection.topic, connection.msgtype, connection.msgdef.data if usable else "")


def _decoders(topic: Topic, ros1: bool) -> list[Callable[[bytes], Any]]:
    try:
        stores = types_for(topic.kind, topic.definition)
    except Exception as error:
        raise InputError(f"the bag's definition of {topic.kind} is damaged: {error}") from error
    return [
        partial(types.deserialize_ros1 if ros1 else types.deserialize_cdr, typename=topic.kind)
        for types in stores
    ]


def _stated_counts(folder: Path) -> dict[str, int]:
    try:
        metadata = yaml.safe_load((folder / "metadata.yaml").read_bytes())
        entries = metadata["rosbag2_bagfile_information"]["topics_with_message_count"]
        return {entry["topic_metadata"]["name"]: int(entry["message_count"]) for entry in entries}
    except (OSError, yaml.YAMLError, KeyError, TypeError, ValueError):
        return {}
