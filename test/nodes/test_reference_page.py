"""docs/reference.md and config/ against the code and the running nodes."""

from pathlib import Path

import pytest

from robobss_ros.settings.nodes import PARAMETERS
from robobss_ros.settings.parameter_file import read_parameter_file
from scripts import make_reference


def test_page_is_up_to_date():
    assert make_reference.PAGE.read_text() == make_reference.page(), (
        "run `python scripts/make_reference.py`"
    )


def test_page_lists_exactly_what_the_nodes_offer(graph, scene, tmp_path):
    (tmp_path / "motion.csv").write_text("time,linear_x\n0,0\n1,0.4\n")
    graph.start(
        "acquisition",
        file=scene / "mix.wav",
        motion_file=tmp_path / "motion.csv",
        reference_file=scene / "dry.wav",
        wait_for_subscribers=9,
    )
    for node in ("separation", "basis_manager", "evaluation"):
        graph.start(node)
    for node, rows in make_reference.OFFERED.items():
        listed = {}
        for name, kind, _ in rows:
            if name.startswith("/"):  # test_utterance_topics.py has these, which come and go
                continue
            name = f"/robot/{name.replace('<k>', '0')}"
            if kind == make_reference.AUDIO:
                kinds = {"audio_stamped": "DataStamped", "audio": "Data", "audio_info": "Info"}
                listed |= {f"{name}/{end}": f"audio_common_msgs/Audio{kinds[end]}" for end in kinds}
            else:
                listed[name] = kind
        graph.wait_to_hear(f"{node}: start-up", "Running")
        graph.spin(0.2)
        offered = graph.node.get_publisher_names_and_types_by_node(node, "/robot")
        offered += graph.node.get_service_names_and_types_by_node(node, "/robot")
        own = {
            name: "/".join(kind.split("/")[::2])
            for name, (kind,) in offered
            if name.startswith("/robot/") and "_interfaces" not in kind
        }
        assert own == listed


@pytest.mark.parametrize("name", ["robot", "light", "demo"])
def test_parameter_files_hold_valid_values(name):
    path = Path(__file__).parents[2] / "config" / f"{name}.yaml"
    for node in ("acquisition", "separation"):
        PARAMETERS[node]().updated(read_parameter_file(path, node))
