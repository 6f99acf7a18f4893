"""The engine behind the nodes and the command, and the Python API."""

from robobss_ros.pipeline.output import Output, Talkers, Utterance
from robobss_ros.pipeline.streaming import Pipeline, separate

__all__ = ["Output", "Pipeline", "Talkers", "Utterance", "separate"]
