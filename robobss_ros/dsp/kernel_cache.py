"""Numba's cache of compiled code, made to survive a power cut and a read-only disk.

These classes are not Numba's public API, which is why setup.cfg bounds its version.
"""

import functools
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.core import caching

_DIGEST = hashlib.sha256().digest_size


class _Locator(caching.UserProvidedCacheLocator):
    def ensure_cache_path(self) -> None:
        """Take a folder that exists, where Numba would pass over one that it cannot write."""
        if not Path(self.get_cache_path()).is_dir():
            super().ensure_cache_path()


class _Results(caching.CompileResultCacheImpl):
    _locator_classes = [_Locator, *caching.CompileResultCacheImpl._locator_classes]  # noqa: RUF012


class _Files(caching.IndexDataCacheFile):
    """A damaged file reads as missing, so its kernel is compiled and saved again."""

    def _dump(self, obj: Any) -> bytes:
        data: bytes = super()._dump(obj)
        return data + hashlib.sha256(data).digest()

    def _load_data(self, name: str) -> Any:
        data = Path(self._data_path(name)).read_bytes()
        whole = hashlib.sha256(data[:-_DIGEST]).digest() == data[-_DIGEST:]
        return super()._load_data(name) if whole else None

    def _load_index(self) -> Any:
        try:
            return super()._load_index()
        except Exception:  # damaged bytes can raise anything
            return {}


class _Cache(caching.FunctionCache):
    _impl_class = _Results

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError as error:
            _warn_once(error.strerror)


class _NoCache(caching.NullCache):
    def save_overload(self, sig: Any, cres: Any) -> None:
        _warn_once("no folder is writable")


def cache_for(function: Callable[..., Any]) -> Any:
    """A cache in `numba.config.CACHE_DIR`, or else wherever Numba finds room."""
    try:
        return _Cache(function)
    except RuntimeError:
        return _NoCache()


@functools.cache
def _warn_once(cause: str) -> None:
    logging.getLogger(__name__).warning(
        "Compiled kernels cannot be saved (%s), so each start compiles them again. Set "
        "NUMBA_CACHE_DIR to a writable folder, and run `robobss warmup`.",
        cause,
    )
