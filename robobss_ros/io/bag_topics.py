"""Which of a bag's topics hold the audio, its format and the robot's motion."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from posixpath import basename, dirname

from robobss_ros.errors import InputError
from robobss_ros.io import bag_types
from robobss_ros.io.bag_salvage import Topic
from robobss_ros.io.messages import split_channels
from robobss_ros.settings.inputs import InputSettings

Topics = Mapping[str, Topic]

_USUAL_MOTION = {
    "cmd_vel": ("geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"),
    "odom": ("nav_msgs/msg/Odometry",),
    "joint_states": ("sensor_msgs/msg/JointState",),
}
_MOTION = (
    *(kind for kinds in _USUAL_MOTION.values() for kind in kinds),
    "sensor_msgs/msg/Imu",
    "std_msgs/msg/String",
)


def named(
    topics: Topics, name: str, kinds: tuple[str, ...], warn: Callable[[str], object] | None = None
) -> list[str]:
    """The one topic called `name`, which may leave out its namespace; none if `name` is empty.

    With `warn`, it may be missing, as a node runs without a topic that nobody publishes.
    """
    if not name:
        return []
    fitting = sorted(topic.name for topic in topics.values() if topic.kind in kinds)
    found = [each for each in fitting if each.lstrip("/") == name.lstrip("/")]
    found = found or [each for each in fitting if each.endswith("/" + name)]
    choices = f"its topics of a fitting type are: {', '.join(fitting) or 'none'}"
    if warn and not found:
        warn(f"the bag has no {name!r}, so it runs without; {choices}")
    elif len(found) != 1:
        raise InputError(f"{name!r} matches {len(found)} topics, so give a full name; {choices}")
    return found


def audio_topic(topics: Topics, settings: InputSettings, bag: str) -> str:
    """The topic that `input_topic` names, or else the only one that can be the microphones'."""
    if not topics:
        raise InputError(f"{bag} is not a bag, or holds no message that can be read")
    if settings.input_topic:
        return named(topics, settings.input_topic, bag_types.AUDIO)[0]
    played = named(topics, settings.loudspeaker_topic, bag_types.AUDIO, warn=lambda _: None)
    audio = [t for t in topics.values() if t.kind in bag_types.AUDIO and t.name not in played]
    # Separated streams, ours or odas_ros's, are not the microphones.
    audio = [t for t in audio if "separated/" not in t.name and basename(t.name) != "sss"] or audio
    # audio_capture publishes the same audio twice, and only the stamped one shows losses.
    stamped = {dirname(topic.name) for topic in audio if topic.kind in bag_types.STAMPED_AUDIO}
    names = sorted(
        topic.name
        for topic in audio
        if topic.kind in bag_types.STAMPED_AUDIO or dirname(topic.name) not in stamped
    )
    if not names:
        held = ", ".join(f"{name} ({topics[name].kind})" for name in sorted(topics))
        raise InputError(f"{bag} holds no audio of a type that can be read; its topics are {held}")
    if len(names) > 1:
        choice = f"{bag} holds audio on {', '.join(names)}; choose one with --set input_topic=NAME"
        if cause := split_channels(names[-1], names):
            choice += f". If each is mono, then {cause}"
        raise InputError(choice)
    return names[0]


def check_interleaved(topics: Topics, audio: str, bag: str) -> None:
    """Refuse `audio` as the microphones' if they have a topic each."""
    others = (topic.name for topic in topics.values() if topic.kind in bag_types.AUDIO)
    if cause := split_channels(audio, others):
        raise InputError(
            f"in {bag}, {cause}. If they do start together, write each with `robobss export --set "
            "input_topic=NAME`, and give the files in channel order"
        )


def info_topics(topics: Topics, audio: str) -> list[str]:
    """The AudioInfo topic beside `audio`, if there is one: that with the most similar name."""
    if topics[audio].kind not in bag_types.NEEDS_INFO:
        return []
    beside = [
        topic.name
        for topic in topics.values()
        if topic.kind == bag_types.INFO and dirname(topic.name) == dirname(audio)
    ]
    return get_close_matches(audio + "_info", beside, 1, cutoff=0)


def motion_topics(
    topics: Topics, settings: InputSettings, warn: Callable[[str], object]
) -> list[str]:
    """Those that `motion_topics` names, or else the bag's cmd_vel, odom and joint_states."""
    if settings.motion_topics:
        names = [name for name in settings.motion_topics if name != "none"]
        return [found for name in names for found in named(topics, name, _MOTION, warn)]
    chosen = []
    for usual, kinds in _USUAL_MOTION.items():
        names = sorted(
            t.name for t in topics.values() if basename(t.name) == usual and t.kind in kinds
        )
        depth = min((name.count("/") for name in names), default=0)
        outermost = [name for name in names if name.count("/") == depth]
        if len(outermost) > 1:
            raise InputError(
                f"the bag holds {' and '.join(outermost)}; name this robot's with "
                "--set motion_topics=NAME,NAME, or use motion_topics=none"
            )
        chosen += outermost
    return chosen
