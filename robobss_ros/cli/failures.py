"""What to tell the user when a verb fails."""

import errno
from pathlib import Path

_NO_ACCESS = "Check its permissions, or choose another place."
_FILE_IN_THE_WAY = "A file stands where a folder is needed, so choose another place."
_REMEDIES = {
    errno.EACCES: _NO_ACCESS,
    errno.EPERM: _NO_ACCESS,
    errno.EROFS: "Choose another place.",
    errno.EEXIST: _FILE_IN_THE_WAY,
    errno.ENOTDIR: _FILE_IN_THE_WAY,
    errno.ENOSPC: "Free some space, or choose another place.",
}
DESKTOP = ("jinja2", "matplotlib", "pyroomacoustics")
"""The libraries of the extra `desktop`, which a robot does without."""
GET_DESKTOP = (
    "comes with the extra `desktop`. In the checkout, run `pip install '.[desktop]'`, or on a "
    "robot `scripts/install --desktop`."
)


def explain(error: Exception) -> str:
    """An error as a message. One of the file system gets a remedy, and names no temporary file."""
    if not isinstance(error, OSError) or error.errno not in _REMEDIES or not error.filename:
        return str(error)
    place = Path(str(error.filename))
    if place.name.startswith(".partial"):
        place = place.parent
    return f"{place}: {error.strerror}. {_REMEDIES[error.errno]}"
