"""The graph on a robot: acquisition, separation, basis_manager and, on request, evaluation."""

from pathlib import Path, PurePosixPath
from tempfile import NamedTemporaryFile

import yaml
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare
from launch_ros.utilities import prefix_namespace

from launch import LaunchDescription

PAIR = ("acquisition", "separation")

# Arguments that override the parameter of the same name, unless they are empty.
PARAMETERS = {
    "array": "A preset, such as respeaker_usb, or a geometry file.",
    "device": "A part of a capture device's name, as `robobss devices` lists it.",
    "file": "A sound file or bag to publish in place of a device.",
    "input_topic": "The audio topic to separate, if not audio/audio_stamped.",
    "method": "The separation method.",
    "directions": "Fixed directions in degrees, such as 45,135.",
    "noise_model": "A model from `robobss train`.",
    "output": "A folder for the streams as WAV files. It adds the evaluation node.",
}


def nodes(context):
    given = context.launch_configurations
    params_file = Path(given["params_file"]).expanduser()
    if not params_file.is_file():  # launch_ros would only warn, and start with the defaults
        raise FileNotFoundError(f"params_file {params_file} does not exist. Check the path.")
    overrides = {name: given[name] for name in PARAMETERS if given[name]}
    overrides["use_sim_time"] = given["use_sim_time"].lower() == "true"
    names = [name.strip() for name in given["nodes"].split(",")]
    if given["output"] and "evaluation" not in names:
        names.append("evaluation")
    if given["file"] and "evaluation" in names:  # or it would play before separation is ready
        overrides["wait_for_subscribers"] = 2
    shared = {
        "package": "robobss_ros",
        "namespace": given["namespace"],
        "output": "screen",
        "respawn": True,
        "respawn_delay": 1.0,
    }
    together = given["one_process"].lower() == "true" and set(PAIR) <= set(names)
    actions = [
        Node(executable=name, name=name, parameters=[str(params_file), overrides], **shared)
        for name in names
        if not (together and name in PAIR)
    ]
    if together:  # it gets no name, since both of its nodes would take that
        files = [str(params_file), pair_file(overrides, given)]
        arguments = ["--with-acquisition"]
        actions.append(
            Node(executable="separation", arguments=arguments, parameters=files, **shared)
        )
    return actions


def pair_file(overrides, given):
    """A file with `overrides` under each node's full name. Under `/**`, params_file would win."""
    namespace = prefix_namespace(given.get("ros_namespace"), given["namespace"]) or ""
    names = [PurePosixPath("/", namespace, name) for name in PAIR]
    with NamedTemporaryFile("w", prefix="launch_params_", delete=False) as file:
        yaml.dump({str(name): {"ros__parameters": dict(overrides)} for name in names}, file)
    return file.name


def generate_launch_description():
    default_file = PathJoinSubstitution([FindPackageShare("robobss_ros"), "config", "robot.yaml"])
    arguments = [
        ("params_file", default_file, "The parameter file."),
        ("nodes", "acquisition,separation,basis_manager", "The nodes to run on this machine."),
        ("one_process", "true", "Run acquisition and separation in one process, to save CPU."),
        ("namespace", "", "The namespace of the nodes and their topics."),
        ("use_sim_time", "false", "Follow /clock."),
        *((name, "", meaning) for name, meaning in PARAMETERS.items()),
    ]
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=meaning)
        for name, default, meaning in arguments
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
