"""Compile kernels with Numba, and cache them where a read-only install can."""

import functools
import hashlib
import itertools
import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

from robobss_ros.dsp.kernel_cache import cache_for

Function = TypeVar("Function", bound=Callable[..., Any])
_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (robobss_ros[\w.]*) import (.*)", re.MULTILINE)


def cache_root() -> Path:
    """The folder that holds all compiled kernels. It is safe to delete."""
    caches = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("NUMBA_CACHE_DIR") or caches) / "robobss_ros"


@functools.cache
def _source_hash(path: Path) -> str:
    """A hash of a kernel file and of the kernel files that it imports, at any depth.

    Numba's own check sees only the one file, and would run an edited helper's old code.
    """
    source = path.read_text("utf-8") if path.is_file() else ""
    if "@kernel" not in source:
        return ""
    imported = []
    for module, names in _IMPORT.findall(source):  # `from a import b` names a.py or a/b.py
        place = _ROOT.joinpath(*module.split("."))
        imported += [place.with_suffix(".py"), *(place / f"{n}.py" for n in names.split(", "))]
    return hashlib.sha256("".join([source, *map(_source_hash, imported)]).encode()).hexdigest()


def kernel(function: Function) -> Function:
    """Decorate a function as `@kernel` to compile it on first use.

    Fast maths lets loops vectorise but removes NaN checks, so test finiteness outside kernels.
    """
    compiled: Any = numba.njit(fastmath=True, error_model="numpy", nogil=True)(function)
    folder = cache_root() / _source_hash(Path(function.__code__.co_filename))[:16]
    config: Any = numba.config
    elsewhere, config.CACHE_DIR = config.CACHE_DIR, str(folder)
    try:
        compiled._cache = cache_for(function)
    finally:
        config.CACHE_DIR = elsewhere
    return cast(Function, compiled)


def in_threads(function: Callable[[int, int], object], count: int, threads: int) -> None:
    """Call `function(start, stop)` on equal shares of `range(count)`, one per thread."""
    shares = max(min(threads, count), 1)
    if shares == 1:
        function(0, count)
        return
    edges = [count * share // shares for share in range(shares + 1)]
    with ThreadPoolExecutor(shares) as pool:
        for job in [pool.submit(function, *span) for span in itertools.pairwise(edges)]:
            job.result()
