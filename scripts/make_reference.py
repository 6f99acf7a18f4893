"""Writes docs/reference.md. Parameters come from their declarations.

The tests check that the page is up to date, and that its topics are those of the running nodes.
"""

from pathlib import Path

from robobss_ros.settings import Settings
from robobss_ros.settings.declaration import declarations
from robobss_ros.settings.inputs import InputSettings
from robobss_ros.settings.nodes import (
    AcquisitionNodeSettings,
    BasisManagerParameters,
    EvaluationParameters,
    SeparationNodeSettings,
)

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"

# Each node's published topics and services: name, type, meaning. `AUDIO` stands for three topics.
AUDIO = "audio"
OFFERED = {
    "acquisition": [
        ("audio", AUDIO, "The microphones, at the source's own rate and format."),
        ("reference", AUDIO, "`reference_file`, with the same stamps."),
        ("recorded/command", "geometry_msgs/TwistStamped", "A bag's velocity commands."),
        (
            "recorded/speeds",
            "sensor_msgs/JointState",
            "A recording's other speeds, by column name.",
        ),
        ("recorded/state", "std_msgs/String", "A recording's state labels."),
    ],
    "separation": [
        (
            "separated/utterances",
            "audio_common_msgs/AudioDataStamped",
            "Everyone's utterances, one a message, with `voice_person_<n>` in `frame_id`.",
        ),
        ("separated/audio_info", "audio_common_msgs/AudioInfo", "Their format."),
        ("separated/source_<k>", AUDIO, "Stream k, mono."),
        (
            "separated/source_<k>/utterance",
            "std_msgs/Float32MultiArray",
            "Stream k's utterances, as bare samples.",
        ),
        ("separated/source_<k>/voice_activity", "std_msgs/Bool", "Latched, on each change."),
        (
            "separated/source_<k>/track",
            "std_msgs/Int32",
            "Latched. Changes when the talker does; 0 is nobody.",
        ),
        ("separated/active", AUDIO, "The stream of the active talker."),
        ("separated/active/utterance", "std_msgs/Float32MultiArray", "That talker's utterances."),
        ("separated/active/source", "std_msgs/Int32", "Latched. That talker's k; -1 is nobody."),
        (
            "separated/active/direction",
            "geometry_msgs/PoseStamped",
            "Up to 10 Hz, while that talker speaks.",
        ),
        (
            "separated/directions",
            "geometry_msgs/PoseArray",
            "Up to 10 Hz. Pose k lies 1 m towards stream k's talker and points at them. "
            "It is the origin when there is none.",
        ),
        ("separated/markers", "visualization_msgs/MarkerArray", "An arrow and a label per talker."),
        (
            "/humans/voices/tracked",
            "hri_msgs/IdsList",
            "The latest voices, as `person_<n>`. Only where hri_msgs is installed.",
        ),
        ("/humans/voices/person_<n>", AUDIO, "The stream that this person last spoke in."),
        ("/humans/voices/person_<n>/is_speaking", "std_msgs/Bool", "Latched, on each change."),
        ("/tf", "tf2_msgs/TFMessage", "`voice_person_<n>`, 1 m towards that person, at 10 Hz."),
    ],
    "basis_manager": [
        (
            "basis_manager/start_training",
            "std_srvs/Trigger",
            "Service: start recording audio and motion, for up to 30 minutes.",
        ),
        (
            "basis_manager/stop_training",
            "std_srvs/Trigger",
            "Service: train, save the model and hand it to `separation`. Gives the report.",
        ),
    ],
    "evaluation": [
        (
            "evaluation/scores",
            "std_msgs/String",
            "Latched JSON: each second the scores of the last 3 s, and at the end the run's.",
        ),
    ],
}

SUBSCRIBED = {
    "acquisition": "Of the [input settings](#input-settings) it uses `device`, `array`, "
    "`channel_map`, `frame_id`, `input_*` and, for bags, `motion_topics`. Here they are all live: "
    "any change opens the source anew.",
    "separation": "It subscribes to `audio/audio_stamped` or `input_topic`, with the `audio_info` "
    "beside it; to `motion_topics` and `recorded/*` for the yaw rate; and, where they are set, to "
    "`speaking_topic`, `loudspeaker_topic` and, for `microphone_frames`, `/tf_static`. "
    "It takes all [engine settings](#engine-settings). Those that are not live can still be set "
    "while nothing is being separated.",
    "basis_manager": "It subscribes to `motion_topics` and `recorded/*`, and to the audio while "
    "training. It reads the model's path and the motion settings from `separation`, so it must see "
    "the same files. It sets `state` and `state_stamp` there.",
    "evaluation": "It subscribes to `separated/source_<k>/audio_stamped`, to `input_topic`, and to "
    "`reference/audio_stamped`. With no reference it reports the correlation between streams. "
    "With an `output`, it also takes `separated/utterances` and `/tf`, and logs who spoke when and "
    "from where.",
}

GROUPS = {
    "acquisition": AcquisitionNodeSettings,
    "separation": SeparationNodeSettings,
    "basis_manager": BasisManagerParameters,
    "evaluation": EvaluationParameters,
}

INTRODUCTION = """\
# Topics and parameters

<!-- Written by `python scripts/make_reference.py`. Edit the declarations or that script. -->

Names are relative to the node's namespace. Every node reports on `/diagnostics` each second and
honours `use_sim_time`. Publishers are reliable; subscribers adopt their publisher's QoS. A *live*
parameter can be set while audio flows. Lists can also be given as text, as in `1,2,3`.

A row of type *audio* stands for three topics under that name:

| Topic | With ros-drivers' audio_common_msgs | With mgonzs13's |
| --- | --- | --- |
| `audio_stamped` | `AudioDataStamped` | `AudioStamped` |
| `audio` | `AudioData` | `Audio` |
| `audio_info` | `AudioInfo`, latched and repeated each second | `AudioInfo`, likewise |

A stamp is the capture time of the message's first sample. A stamped message with no samples marks
the end of a recording."""


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cell.replace('|', '/') for cell in line)} |" for line in lines)


def parameters(declared):
    rows = []
    for each in declared:
        default = (
            ",".join(map(str, each.default)) if isinstance(each.default, tuple) else each.default
        )
        shown = str(default).lower() if isinstance(default, bool) else str(default)
        users = f" For {', '.join(f'`{name}`' for name in each.methods)}." if each.methods else ""
        live = "yes" if each.live else ""
        rows.append(
            [f"`{each.name}`", shown and f"`{shown}`", each.allowed, live, each.meaning + users]
        )
    return table(["Parameter", "Default", "Takes", "Live", "Meaning"], rows)


def page():
    parts = [INTRODUCTION]
    for node, group in GROUPS.items():
        topics = [
            [f"`{name}`", "*audio*" if kind == AUDIO else f"`{kind}`", meaning]
            for name, kind, meaning in OFFERED[node]
        ]
        parts += [f"## {node}", table(["Name", "Type", "Meaning"], topics), SUBSCRIBED[node]]
        parts.append(parameters(declarations(group).values()))
    inputs = declarations(InputSettings)
    others = [each for name, each in declarations(Settings).items() if name not in inputs]
    parts += [
        "## Engine settings",
        "These are parameters of `separation`, `--set NAME=VALUE` of the command, and keywords of "
        "the Python API.",
        parameters(others),
        "### Input settings",
        parameters(inputs.values()),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page())
