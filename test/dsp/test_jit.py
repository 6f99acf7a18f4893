import errno
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import robobss_ros
from robobss_ros.dsp import kernel_cache
from robobss_ros.dsp.jit import kernel

HEAD = "from robobss_ros.dsp.jit import kernel\n"


@pytest.mark.parametrize(
    ("imports", "call"),
    [
        ("from robobss_ros.inner import inner", "inner()"),
        ("from robobss_ros import inner", "inner.inner()"),
    ],
)
def test_editing_a_helper_in_another_file_is_not_hidden_by_the_cache(tmp_path, imports, call):
    package = tmp_path / "robobss_ros"
    (package / "dsp").mkdir(parents=True)
    for name in ("__init__.py", "dsp/__init__.py", "dsp/jit.py", "dsp/kernel_cache.py"):
        shutil.copy(Path(robobss_ros.__file__).parent / name, package / name)
    (package / "outer.py").write_text(
        f"{HEAD}{imports}\n@kernel\ndef outer():\n    return {call}\n"
    )
    for value in ("1", "22"):
        (package / "inner.py").write_text(HEAD + f"@kernel\ndef inner():\n    return {value}\n")
        printed = subprocess.check_output(
            [sys.executable, "-c", "from robobss_ros.outer import outer; print(outer())"],
            cwd=tmp_path,
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")},
            text=True,
        )
        assert printed.strip() == value
    assert list((tmp_path / "cache").rglob("outer*.nbc"))


def double(number):
    return 2 * number


def was_cached():
    """Run the kernel as a new process would."""
    compiled = kernel(double)
    assert compiled(21) == 42
    return bool(compiled.stats.cache_hits)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    kernel_cache._warn_once.cache_clear()
    assert not was_cached()
    return tmp_path


DAMAGE = {
    "empty": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "a hole": lambda data: data[:100] + bytes(400) + data[500:],
}


@pytest.mark.parametrize("suffix", ["nbc", "nbi"])
@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_cache_is_compiled_again_and_mended(cache, suffix, damage):
    (path,) = cache.rglob(f"*.{suffix}")
    path.write_bytes(damage(path.read_bytes()))
    assert [was_cached(), was_cached()] == [False, True]


def test_a_read_only_disk_is_read_and_what_it_lacks_is_compiled(cache, monkeypatch, caplog):
    def refuse(*args, **kwargs):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    # Permissions would not stop root, who runs these tests in a container.
    for module, name in ((tempfile, "TemporaryFile"), (os, "replace"), (os, "makedirs")):
        monkeypatch.setattr(module, name, refuse)
    assert was_cached() and not caplog.text
    next(cache.rglob("*.nbi")).write_bytes(b"")
    assert not was_cached() and "Read-only file system" in caplog.text
    shutil.rmtree(cache / "robobss_ros")
    assert not was_cached() and "no folder is writable" in caplog.text
