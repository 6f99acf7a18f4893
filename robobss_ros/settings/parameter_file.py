"""Read settings from a ROS 2 parameter file."""

import difflib
import fnmatch
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from robobss_ros.errors import InputError

_MOST_BYTES = 1 << 20
_MOST_NAMESPACES = 8
_MOST_KEYS = 100_000
_KEY = "ros__parameters"


class _ParameterLoader(yaml.SafeLoader):
    """Keeps `5:20` as text, as ROS does. YAML 1.1 reads it in base 60, as 320."""

    _visits = 0

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if node.tag.endswith((":int", ":float")) and ":" in node.value:
            return node.value
        if node.tag.endswith(":int") and re.fullmatch(r"[-+]?0+[1-7][0-7]+", node.value):
            line = node.start_mark.line + 1
            raise ValueError(f"line {line}: {node.value} would be octal. Drop the leading zero.")
        return super().construct_object(node, deep)

    def sections(self, tree: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
        """Each full name with its parameters, or None for a key that lies outside them.

        Namespaces may be written as nested keys, and a name may come twice.
        """
        self._visits += 1  # aliases can make a short file a vast tree
        if depth > _MOST_NAMESPACES or self._visits > _MOST_KEYS:
            raise ValueError("its keys are too many or too deep for a parameter file.")
        if not isinstance(tree, yaml.MappingNode):
            if tree is not None and not tree.tag.endswith(":null"):
                yield name, None
            return
        self.flatten_mapping(tree)
        for key, branch in tree.value:
            if key.value == _KEY:
                yield name, self.construct_object(branch, deep=True) or {}
            else:
                yield from self.sections(branch, f"{name}/{str(key.value).strip('/')}", depth + 1)


def read_parameter_file(path: str | Path, node: str = "separation") -> dict[str, Any]:
    """The parameters that `path` gives `node`, in any one namespace. Later sections win."""
    try:
        if Path(path).stat().st_size > _MOST_BYTES:
            raise ValueError("it is over 1 MB, so it is no parameter file.")
        loader = _ParameterLoader(Path(path).read_bytes())
        found = list(loader.sections(loader.get_single_node()))
    except (OSError, yaml.YAMLError, ValueError, RecursionError) as error:
        reason = " ".join(str(error).split())
        raise InputError(f"Cannot read the parameter file {path}: {reason}") from None
    own = [(name, each) for name, each in found if isinstance(each, dict) and _names(name, node)]
    if not own:
        raise InputError(
            f"{path} has no parameters for {node}. Put them under `{node}:` and `{_KEY}:`."
        )
    if stray := [name for name, section in found if not isinstance(section, dict)]:
        raise InputError(
            f"{path}: {stray[0]} is no parameter under `{_KEY}:`. Check the indentation."
        )
    nodes = [name.rsplit("/", 1)[-1] for name, _ in found]
    if node not in nodes and (close := difflib.get_close_matches(node, nodes, 1, 0.85)):
        raise InputError(f"{path} has parameters for {close[0]}. Did you mean {node}?")
    robots = {name: each for name, each in own if "*" not in name and name != f"/{node}"}
    if any(each != next(iter(robots.values())) for each in robots.values()):
        raise InputError(
            f"{path} has parameters for {' and '.join(robots)}. Keep only one of them."
        )
    return {name: value for _, section in own for name, value in section.items()}


def _names(pattern: str, node: str) -> bool:
    return fnmatch.fnmatchcase(node, pattern.rsplit("/", 1)[-1])
