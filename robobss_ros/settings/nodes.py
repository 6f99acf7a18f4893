"""Settings that only the ROS 2 nodes have."""

from dataclasses import dataclass

from robobss_ros.settings import Settings
from robobss_ros.settings.declaration import Group, setting
from robobss_ros.settings.inputs import InputSettings

MAX_QUEUE = 10_000


@dataclass(frozen=True)
class SeparationNodeSettings(Group):
    """What the separation node has on top of the engine's settings."""

    output_format: str = setting(
        "S16LE",
        "The sample format of the published streams.",
        choices=("S16LE", "S32LE", "F32LE"),
        live=True,
    )
    output_block: int = setting(
        0,
        "Samples in each published message. 0 publishes samples as soon as they are ready.",
        low=0,
        high=48_000,
        live=True,
    )
    queue_depth: int = setting(
        200,
        "Input messages kept while the node is busy; older ones are lost.",
        low=1,
        high=MAX_QUEUE,
    )
    active_delay: float = setting(
        0.2,
        "Seconds by which `separated/active` lags, so that it holds a new talker's first syllable.",
        low=0,
        high=2,
        live=True,
    )
    voices_namespace: str = setting(
        "/humans/voices",
        "Where the ROS4HRI voices are published. Robots that share a domain need one each.",
    )
    state: str = setting(
        "",
        "The noise model's states that may be sounding, joined by commas. Empty admits all. "
        "basis_manager sets it.",
        live=True,
    )
    state_stamp: float = setting(
        0.0,
        "When `state` takes effect, in seconds of ROS time. A past time means at once.",
        live=True,
    )


@dataclass(frozen=True)
class SeparationParameters(SeparationNodeSettings, Settings):
    """Every parameter of the separation node."""

    @property
    def engine(self) -> Settings:
        return Settings(**{name: getattr(self, name) for name in vars(Settings())})


@dataclass(frozen=True)
class AcquisitionNodeSettings(Group):
    """What the acquisition node has on top of the input settings."""

    file: tuple[str, ...] = setting(
        (),
        "A sound file, one mono file per microphone, or a bag. Empty captures from `device`.",
        live=True,
    )
    motion_file: str = setting("", "A motion file to publish along with `file`.", live=True)
    reference_file: str = setting(
        "",
        "Dry speech, one channel per talker, to publish along with `file` for evaluation.",
        live=True,
    )
    block_duration: float = setting(
        0.016,
        "Seconds of audio in each message. Longer blocks take less CPU and add delay.",
        low=0.002,
        high=1,
        live=True,
    )
    wait_for_subscribers: int = setting(
        1, "`file` starts once the audio has this many subscribers.", low=0, high=100, live=True
    )
    at_end: str = setting(
        "stay", "What to do at the end of `file`.", choices=("stay", "loop", "exit"), live=True
    )


@dataclass(frozen=True)
class AcquisitionParameters(AcquisitionNodeSettings, InputSettings):
    """Every parameter of the acquisition node."""


@dataclass(frozen=True)
class BasisManagerParameters(Group):
    separation_node: str = setting("separation", "The node whose noise model it manages.")
    motion_topics: tuple[str, ...] = setting(
        (),
        "Topics of Twist, TwistStamped, Odometry, JointState or a String label. Empty takes the "
        "separation node's.",
        live=True,
    )
    model_folder: str = setting(
        "~/.ros/robobss_ros",
        "Where live training saves models. Each gets a new name, and the latest is used again "
        "after a relaunch, unless `noise_model` is set.",
        live=True,
    )


@dataclass(frozen=True)
class EvaluationParameters(Group):
    output: str = setting(
        "",
        "A folder for the streams and utterances as WAV files, and for summary.json. If it holds "
        "such files already, a new subfolder is used. Empty writes nothing.",
        live=True,
    )
    microphone: int = setting(
        0, "The input channel that gains are measured against.", low=0, high=127, live=True
    )
    input_topic: str = setting("audio/audio_stamped", "The microphones' stamped audio.")
    at_end: str = setting(
        "stay", "What to do when the streams end.", choices=("stay", "exit"), live=True
    )


PARAMETERS: dict[str, type[Group]] = {
    "acquisition": AcquisitionParameters,
    "separation": SeparationParameters,
    "basis_manager": BasisManagerParameters,
    "evaluation": EvaluationParameters,
}
