"""What the robot tells the separation node besides audio: its motion, its voice and its state."""

from collections import deque

from rclpy.node import Node

from robobss_ros.nodes.audio_topics import AudioInlet
from robobss_ros.nodes.motion_topics import TURNING, MotionInlet
from robobss_ros.nodes.session import Session
from robobss_ros.nodes.topics import Inlet
from robobss_ros.settings import Settings

_FLAG = "std_msgs/msg/Bool"
_PLAYBACK_DEPTH = 1000  # speech synthesis sends a whole sentence in one burst


class RobotTopics:
    """Read just before each block, so whatever arrived before a block applies to it."""

    def __init__(self, node: Node, settings: Settings, state: str) -> None:
        self._motion = MotionInlet(node, settings.motion_topics, TURNING)
        self._speaking = self._loudspeaker = None
        if topic := settings.speaking_topic:
            self._speaking = Inlet(node, topic, [_FLAG], 10, expected=_FLAG, latched=True)
        if topic := settings.loudspeaker_topic:
            self._loudspeaker = AudioInlet(node, topic, _PLAYBACK_DEPTH, clips=True)
        self._session: Session | None = None
        self._states: deque[tuple[int, str]] = deque(maxlen=100)
        self._state, self._is_speaking, self._abandoned = state, False, False

    @property
    def problems(self) -> list[str]:
        return [inlet.problem for inlet in (self._speaking, self._loudspeaker) if inlet]

    def set_state(self, stamp: int, state: str) -> None:
        self._states.append((stamp, state))

    def refresh(self) -> None:
        for inlet in (self._motion, self._speaking, self._loudspeaker):
            if inlet:
                inlet.refresh()
        # A speech node that dies mid-sentence must not leave the robot deaf.
        self._abandoned = bool(self._speaking and not self._speaking.published)

    def close(self) -> None:
        for inlet in (self._motion, self._speaking, self._loudspeaker):
            if inlet:
                inlet.close()

    def cue(self, session: Session) -> None:
        """Pass on what has arrived. A new session first hears what still holds from before.

        What has no stamp counts from the end of the latest block, whichever clock stamped that.
        """
        now = session.end
        if session is not self._session:
            self._session = session
            self.refresh()
            session.set_state(0, self._state)
            session.set_speaking(0, self._is_speaking)
        while self._states:
            stamp, self._state = self._states.popleft()
            session.set_state(stamp, self._state)
        for stamp, reading in self._motion.take(now):
            session.move(stamp, reading)
        if self._speaking:
            flags = [bool(flag.data) for flag in self._speaking.take()]
            if flags or (self._is_speaking and self._abandoned):
                self._is_speaking, self._abandoned = flags[-1:] == [True], False
                session.set_speaking(now, self._is_speaking)
        for block in self._loudspeaker.take() if self._loudspeaker else ():
            session.play(block, now)
