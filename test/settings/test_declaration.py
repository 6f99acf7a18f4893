import math
import re
import shlex

import pytest
import yaml

from robobss_ros.errors import InputError
from robobss_ros.settings import Settings
from robobss_ros.settings.declaration import declarations
from robobss_ros.settings.parameter_file import read_parameter_file


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        ("method", " GSS", "gss"),
        ("step", "0.01", 0.01),
        ("step", "Adaptive", "adaptive"),
        ("gain", 3, 3.0),
        ("frame", "512.0", 512),
        ("automatic_gain", "On", True),
        ("directions", [45, 135.0], "45,135"),
        ("directions", "[45; -90:20]", "45,-90:20"),
        ("directions", [(10, 5)], "10:5"),
        ("directions", 90, "90"),
    ],
)
def test_values_are_taken_as_users_type_them(name, given, value):
    assert getattr(Settings().updated({name: given}), name) == value


@pytest.mark.parametrize(
    ("name", "given", "remedy"),
    [
        ("metod", "gss", "Did you mean method"),
        ("method", "best", "auto, delay_sum"),
        ("step", "fast", "adaptive, a number"),
        ("post_filter", 2, "from 0 to 1"),
        ("gain", math.nan, "from -60 to 60"),
        ("gain", True, "a number"),
        ("frame", 1.5, "a whole number"),
        ("directions", "left", "45,135"),
        ("directions", "10:100", "-90 to 90"),
    ],
)
def test_a_bad_value_is_refused_with_the_remedy(name, given, remedy):
    with pytest.raises(InputError, match=remedy):
        Settings().updated({name: given})


def test_every_default_is_valid_as_text_too():
    defaults = {name: declared.default for name, declared in declarations(Settings).items()}
    as_text = {
        n: ",".join(map(str, v)) if isinstance(v, tuple) else str(v) for n, v in defaults.items()
    }
    assert Settings().updated(as_text) == Settings()


def test_a_parameter_file_gives_the_nodes_own_section_in_any_namespace(tmp_path):
    path = tmp_path / "robot.yaml"
    path.write_text(
        "/**:\n  ros__parameters: {gain: 3, method: iva}\n"
        "robot:\n  separation:\n    ros__parameters: {method: gss}\n"
        "evaluation:\n  ros__parameters: {gain: 9}\n"
    )
    assert read_parameter_file(path) == {"gain": 3, "method": "gss"}


@pytest.mark.parametrize("text", ["method: gss", "a: [", "&a {b: *a}", "", "a: 2024-13-45"])
def test_a_file_without_parameters_is_refused(tmp_path, text):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(InputError, match=r"bad\.yaml"):
        read_parameter_file(tmp_path / "bad.yaml")


def test_a_parameter_file_keeps_angles_with_a_colon_as_the_node_does(tmp_path):
    path = tmp_path / "robot.yaml"
    path.write_text(
        "separation:\n  ros__parameters:\n    directions: 5:20\n    ignored_sectors: -30:30.5\n"
    )
    assert read_parameter_file(path) == {"directions": "5:20", "ignored_sectors": "-30:30.5"}


def test_the_examples_of_sectors_get_through_a_shell_argparse_and_yaml():
    """That is their way through `ros2 param set`."""
    meaning = declarations(Settings)["ignored_sectors"].meaning
    examples = re.findall(r"""["'-]*\d+:[\d:,-]*\d["']*""", meaning)
    assert len(examples) >= 2
    for example in examples:
        (word,) = shlex.split(example)
        assert not word.startswith("-")
        assert Settings(ignored_sectors=yaml.safe_load(word)).ignored_sectors == word.strip("'")


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("/**/seperation:\n  ros__parameters: {gain: 3}", "Did you mean separation"),
        ("separation:\n  ros_parameters: {gain: 3}", "ros_parameters/gain"),
        ("  gain: 3", "indentation"),
        ("gain: 3", "indentation"),
        ("    directions: 045", "line 4: 045 would be octal"),
        (
            "a/separation: {ros__parameters: {gain: 1}}\nb/separation: {ros__parameters: {}}",
            "/a/separation and /b/separation",
        ),
    ],
)
def test_no_parameter_is_dropped_or_changed_without_a_word(tmp_path, more, cause):
    (tmp_path / "robot.yaml").write_text(f"/**:\n  ros__parameters:\n    method: gss\n{more}\n")
    with pytest.raises(InputError, match=cause):
        read_parameter_file(tmp_path / "robot.yaml")


def test_a_section_that_comes_twice_counts_twice(tmp_path):
    section = "separation:\n  ros__parameters:\n    {}\n"
    (tmp_path / "robot.yaml").write_text(section.format("gain: 3") + section.format("hop: 128"))
    assert read_parameter_file(tmp_path / "robot.yaml") == {"gain": 3, "hop": 128}
