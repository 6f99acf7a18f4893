"""Microphone positions from a tree of frames: static TF transforms, or a URDF's joints."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robobss_ros.errors import InputError
from robobss_ros.microphones import parsing
from robobss_ros.microphones.geometry import Array, rotation_matrix

# Each frame's parent, and the (4, 4) pose that it has in that parent.
Tree = dict[str, tuple[str, NDArray[np.float64]]]


def positions_from_transforms(
    transforms: Iterable[Any], frames: Sequence[str], base: str
) -> tuple[float, ...]:
    """The `microphones` setting for `frames` seen from `base`, from TransformStamped messages."""
    tree: Tree = {}
    for message in transforms:
        shift, turn = message.transform.translation, message.transform.rotation
        pose = _pose(
            _quaternion_matrix(turn.x, turn.y, turn.z, turn.w), [shift.x, shift.y, shift.z]
        )
        tree[message.child_frame_id.lstrip("/")] = message.header.frame_id.lstrip("/"), pose
    return tuple(_positions(tree, frames, base, "/tf_static").ravel().tolist())


def is_urdf(array: str) -> bool:
    """Whether the `array` setting names a robot description, so that no TF is needed."""
    return array.lower().endswith(".urdf")


def read_urdf(path: Path, frames: Sequence[str], base: str) -> Array:
    """The array made of the links `frames`, with every joint at zero."""
    tree: Tree = {}
    for joint in parsing.xml(parsing.read_bytes(path), str(path)).findall("joint"):
        where = f"{path}: joint {joint.get('name')}"
        fields = {part.tag: part.attrib for part in joint}
        origin = fields.get("origin", {})
        triples = [origin.get(key, "0 0 0").split() for key in ("xyz", "rpy")]
        shift, angles = parsing.points(triples, f"{where}, origin")
        parent, child = (fields.get(key, {}).get("link", "") for key in ("parent", "child"))
        tree[child] = parent, _pose(rotation_matrix(*angles), shift)
    return Array(_positions(tree, frames, base, str(path)), name=str(path))


def _pose(rotation: NDArray[np.float64], shift: Any) -> NDArray[np.float64]:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation, shift
    return pose


def _quaternion_matrix(x: float, y: float, z: float, w: float) -> NDArray[np.float64]:
    """Unlike SciPy's `Rotation`, this takes an unset, all-zero quaternion as no rotation."""
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * (w * cross + cross @ cross) / (x * x + y * y + z * z + w * w or 1)


def _from_root(tree: Tree, frame: str, source: str) -> tuple[str, NDArray[np.float64]]:
    """The root above `frame`, and the frame's pose in it."""
    pose = np.eye(4)
    for _ in range(len(tree) + 1):
        if frame not in tree:
            return frame, pose
        frame, step = tree[frame]
        pose = step @ pose
    raise InputError(f"the frames in {source} form a loop through {frame!r}")


def _positions(tree: Tree, frames: Sequence[str], base: str, source: str) -> NDArray[np.float64]:
    if not frames:
        raise InputError(
            f"set microphone_frames to the microphones' frames in {source}, in channel order"
        )
    root, base_pose = _from_root(tree, base.lstrip("/"), source)
    positions = []
    for frame in frames:
        top, pose = _from_root(tree, frame.lstrip("/"), source)
        if top != root:
            raise InputError(
                f"{source} does not connect {frame!r} with {base!r}; check microphone_frames, "
                "and set frame_id to the frame in which directions are given"
            )
        positions.append(base_pose[:3, :3].T @ (pose[:3, 3] - base_pose[:3, 3]))
    return np.array(positions)
