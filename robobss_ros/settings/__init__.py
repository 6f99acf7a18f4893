"""Every setting of the engine. Importing this loads nothing heavy."""

from dataclasses import dataclass

from robobss_ros.settings.adaptive_step import AdaptiveStepSettings
from robobss_ros.settings.dialogue import DialogueSettings
from robobss_ros.settings.ego_noise import EgoNoiseSettings
from robobss_ros.settings.engine import EngineSettings
from robobss_ros.settings.inputs import InputSettings
from robobss_ros.settings.tracking import TrackingSettings


@dataclass(frozen=True)
class Settings(
    DialogueSettings,
    TrackingSettings,
    EgoNoiseSettings,
    AdaptiveStepSettings,
    InputSettings,
    EngineSettings,
):
    """What configures a `Pipeline`, whether in a node, a command or a program."""
