"""Write a robot's settings as a parameter file for the nodes."""

from pathlib import Path
from typing import Any

import yaml

from robobss_ros.atomic import replacing
from robobss_ros.settings import Settings
from robobss_ros.settings.declaration import declarations
from robobss_ros.settings.inputs import InputSettings

_HEADER = (
    "# Written by `robobss check`. Pass it to robot.launch.py as params_file:=FILE, or to\n"
    "# `robobss separate` as --params-file FILE. docs/reference.md lists every parameter.\n"
)


def write_robot_file(path: Path, settings: Settings) -> None:
    """Write whatever differs from the defaults, with files by their full paths."""
    shared: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for name, declared in declarations(Settings).items():
        if (value := getattr(settings, name)) == declared.default:
            continue
        if name in ("array", "noise_model") and Path(value).expanduser().is_file():
            value = str(Path(value).expanduser().resolve())
        # Given the map too, `acquisition` would pick the channels out before `separation` does.
        everyones = name in declarations(InputSettings) and name != "channel_map"
        (shared if everyones else own)[name] = list(value) if isinstance(value, tuple) else value
    sections = {"/**": shared, "/**/separation": own}
    tree = {node: {"ros__parameters": values} for node, values in sections.items() if values}
    text = yaml.dump(tree, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
    with replacing(path) as temporary:
        temporary.write_text(_HEADER + text, "utf-8")


class _Dumper(yaml.SafeDumper):
    """Quotes text, since ROS takes more words for numbers and booleans than PyYAML does."""

    def represent_mapping(self, tag: str, mapping: Any, flow_style: bool | None = None) -> Any:
        node = super().represent_mapping(tag, mapping, flow_style)
        for _, value in node.value:
            is_list = isinstance(value, yaml.SequenceNode)
            if is_list:
                value.flow_style = True
            for item in value.value if is_list else [value]:
                if item.tag.endswith(":str"):
                    item.style = '"'
        return node
