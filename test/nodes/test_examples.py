"""The programs in examples/, as real processes over real DDS."""

import importlib.util
import sys

import pytest

from robobss_ros.evaluation.simulation.dialogue import say, stage
from robobss_ros.evaluation.simulation.rooms import ring, towards
from robobss_ros.evaluation.simulation.speech import RATE, sentences
from robobss_ros.io.messages import stamp_of


@pytest.mark.parametrize("kind", ["Twist", "TwistStamped"])
def test_the_robot_turns_towards_the_talker_and_stops_at_silence_and_ctrl_c(ros, graph, kind):
    from geometry_msgs import msg

    example = graph.start("", [sys.executable, "examples/turn_to_talker.py"])
    commands = graph.collect(getattr(msg, kind), "cmd_vel")
    directions = graph.node.create_publisher(msg.PoseStamped, "separated/active/direction", 1)
    to_the_right = msg.PoseStamped()
    to_the_right.pose.position.y = -1.0

    def speed():
        return getattr(commands[-1], "twist", commands[-1]).angular.z if commands else 0

    timer = graph.node.create_timer(0.1, lambda: directions.publish(to_the_right))
    graph.wait(lambda: speed() < 0)
    if kind == "TwistStamped":
        assert abs(stamp_of(commands[-1]) - graph.now()) < 30e9
        assert example.stop() == 0
    else:
        timer.cancel()
    graph.wait(lambda: speed() == 0)


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs the words extra")
def test_each_person_gets_their_own_text(ros, graph):
    from std_msgs.msg import String

    first, second = sentences("john")[0], sentences("ljspeech")[1]
    later = 2 + len(first.audio) / RATE
    lines = [say(0, first, 1, towards(40, 1.2)), say(1, second, later, towards(200, 1.2))]
    positions = ring(4, 0.05)
    scene = stage(lines, later + len(second.audio) / RATE + 1, microphones=positions)
    graph.start("separation", method="gss", microphones=positions.ravel().tolist())
    command = [sys.executable, "examples/transcribe.py"]
    example = graph.start("", command, model="openai/whisper-tiny")
    heard = graph.collect(String, "transcript")
    graph.wait(lambda: "Listening" in example.log or example.popen.poll(), 300)
    microphones = ros.Microphones(graph)
    microphones.announce(4)
    microphones.connect()
    microphones.play(scene.mixture, speed=1)

    def speaker_of(sentence):
        """Whoever is credited with most of its words, if anyone."""
        words = set(sentence.text.lower().split())
        for person in {line.data.split(":")[0] for line in heard}:
            said = " ".join(line.data for line in heard if line.data.startswith(f"{person}:"))
            if len(words & set(said.lower().split())) > len(words) / 2:
                return person
        return None

    graph.wait(lambda: speaker_of(first) and speaker_of(second), 120)
    assert speaker_of(first) != speaker_of(second)
