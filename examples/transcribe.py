"""Prints what each person says, and publishes it on `transcript` as "person_2: Stop."

It needs the `words` extra, and fetches the Whisper `model` on first use:

    python3 examples/transcribe.py --ros-args -p model:=openai/whisper-base -p language:=en
"""

import contextlib
import sys

import rclpy
from audio_common_msgs import msg as audio_msgs
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

from robobss_ros.errors import InputError
from robobss_ros.evaluation.words import Recogniser
from robobss_ros.io.messages import format_of, unpack

# Two packages are named audio_common_msgs: ros-drivers' and mgonzs13's.
STAMPED = getattr(audio_msgs, "AudioDataStamped", None) or audio_msgs.AudioStamped
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class Transcribe(Node):
    def __init__(self):
        super().__init__("transcribe")
        model = self.declare_parameter("model", "openai/whisper-base").value
        self.recogniser = Recogniser(model, self.declare_parameter("language", "en").value)
        self.format = None
        self.transcript = self.create_publisher(String, "transcript", 10)
        self.create_subscription(audio_msgs.AudioInfo, "separated/audio_info", self.start, LATCHED)

    def start(self, info):
        if self.format is None:
            # Utterances queue up here while Whisper works.
            self.create_subscription(STAMPED, "separated/utterances", self.transcribe, 100)
            self.get_logger().info("Listening.")
        self.format = format_of(info)

    def transcribe(self, utterance):
        block = unpack(utterance, self.format)
        (text,) = self.recogniser.transcribe([block.audio[:, 0]], block.format.rate)
        line = f"{utterance.header.frame_id.removeprefix('voice_')}: {text}"
        print(line, flush=True)
        self.transcript.publish(String(data=line))


if __name__ == "__main__":
    rclpy.init()
    try:
        with contextlib.suppress(KeyboardInterrupt, ExternalShutdownException):
            rclpy.spin(Transcribe())
    except InputError as error:
        sys.exit(str(error))
