"""Write a file whole or not at all, and never over an input."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from robobss_ros.errors import InputError

_inputs: list[set[Path]] = []


@contextmanager
def sparing(inputs: Iterable[Path]) -> Iterator[None]:
    """Within it, `replacing` and `check_not_input` refuse these files."""
    _inputs.append({Path(os.path.realpath(path)) for path in inputs if path.is_file()})
    try:
        yield
    finally:
        _inputs.pop()


def check_not_input(target: Path) -> None:
    """Refuse to replace `target` if it is an input, or a folder that holds one."""
    real = Path(os.path.realpath(target))
    if any(path.is_relative_to(real) for paths in _inputs for path in paths):
        raise InputError(f"{target} is an input, which is never replaced; choose another -o")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` on success and is removed on failure.

    It lies beside `path` and has the same suffix, for writers that choose a format by it.
    """
    target = Path(path)
    check_not_input(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".partial-{secrets.token_hex(6)}{target.suffix}")
    try:
        yield temporary
        with temporary.open("rb") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
