"""The acquisition node: a device, a sound file or a bag, published as it is captured."""

import threading
import time
from collections import Counter

from robobss_ros.errors import InputError
from robobss_ros.io.devices import Capture
from robobss_ros.io.pcm import Block
from robobss_ros.nodes.audio_topics import DEPTH, AudioOutlet
from robobss_ros.nodes.base import BaseNode
from robobss_ros.nodes.health import Part
from robobss_ros.nodes.local_audio import LocalOutlet
from robobss_ros.nodes.motion_topics import MotionOutlet
from robobss_ros.nodes.replay import MOTION_LEAD, Event, Replay
from robobss_ros.settings.nodes import AcquisitionParameters

_NAP = 0.02  # s; the longest sleep, since simulated time may run at any speed
_CLOCK_JUMP = 60.0  # s; a longer step forward is a new clock, not a stall
_LIVE_DEPTH = 100  # messages; on a poor network, more would only add delay
_STALL = 0.2  # s
_CATCH_UP = 4.0  # times real time, after a stall; a burst would overflow the subscribers' queues


class Acquisition(BaseNode[AcquisitionParameters]):
    """Publishes from a thread of its own. Any change of parameters opens the source anew."""

    def __init__(self) -> None:
        super().__init__("acquisition", AcquisitionParameters)
        depth = DEPTH if self.settings.file else _LIVE_DEPTH
        self.microphones = LocalOutlet(self, depth)
        self._outlets: dict[str, AudioOutlet] = {"audio": self.microphones}
        self._motion: MotionOutlet | None = None
        self._source: Replay | Capture | None = None
        self._thread: threading.Thread | None = None
        self._halt = threading.Event()
        self._events: Counter[str] = Counter()
        self._summary = self._problem = ""
        self._start = self._end = self._last_seen = 0

    def start(self) -> None:
        self.reconfigure(self.settings, set())

    def may_change(self, name: str) -> bool:
        return True

    def reconfigure(self, settings: AcquisitionParameters, given: set[str]) -> None:
        if given and not self.settings.differences(settings) and "file" not in given:
            return
        if not (settings.file or settings.device or settings.array):
            raise InputError(
                "Nothing to publish. Set file to a recording, or device to one of those that "
                "`robobss devices` lists."
            )
        source = Replay(settings) if settings.file else Capture(settings, settings.block_duration)
        self.close()
        self._source, self._problem = source, ""
        if isinstance(source, Replay):
            if source.motion:
                self._motion = self._motion or MotionOutlet(self)
            for topic, audio_format in source.formats.items():
                self._outlets[topic] = self._outlets.get(topic) or AudioOutlet(self, topic)
                self._outlets[topic].announce(audio_format)
        self._halt.clear()
        self._thread = threading.Thread(target=self._run, args=(source, settings))
        self._thread.start()

    def tick(self) -> None:
        for outlet in self._outlets.values():
            outlet.announce()

    def close(self) -> None:
        self._halt.set()
        if self._thread:
            self._thread.join()

    def report(self) -> list[Part]:
        source = self._source
        if isinstance(source, Capture):
            values = {"blocks": 0, "overruns": 0, **self._events, **source.events}
            return [Part("device", f"{source.name}: {source.format}", values, (), [source.problem])]
        warnings = source.recording.warnings if source else []
        return [Part("file", self._summary, dict(self._events), warnings, [self._problem])]

    def _run(self, source: Replay | Capture, settings: AcquisitionParameters) -> None:
        if isinstance(source, Capture):
            self._capture(source, settings)
            return
        try:
            self._replay(source, settings)
        except (InputError, OSError) as error:
            self._problem = str(error)

    def _capture(self, capture: Capture, settings: AcquisitionParameters) -> None:
        while not self._halt.is_set():
            if block := capture.read(0.1):
                if self.get_parameter("use_sim_time").value:
                    block = block._replace(stamp=(block.stamp or 0) + self.now() - time.time_ns())
                self._outlets["audio"].publish(block, settings.frame_id)
                self._events["blocks"] += 1
        capture.close()

    def _replay(self, replay: Replay, settings: AcquisitionParameters) -> None:
        wanted = settings.wait_for_subscribers
        self._summary = f"Waiting for the clock, and for {wanted} or more subscribers"
        while self._outlets["audio"].subscribers < wanted or not self.now():
            if self._halt.wait(_NAP):
                return
        self._summary = f"Playing {replay.recording.name}"
        self._last_seen = self.now()
        self._start = self._last_seen + round(MOTION_LEAD * 1e9)
        self._play(replay, settings)
        while settings.at_end == "loop" and not self._halt.is_set():
            self._start += round(replay.recording.duration * 1e9)
            self._play(replay, settings)
        for topic in replay.formats:
            self._outlets[topic].end(self._end, settings.frame_id)
        self._summary = f"Played {replay.recording.name}"
        if settings.at_end == "exit" and not self._halt.is_set():
            self.stop()

    def _play(self, replay: Replay, settings: AcquisitionParameters) -> None:
        for event in replay.events():
            if not self._wait_for(event, settings):
                return
            stamp = self._start + round(event.time * 1e9)
            if isinstance(event.content, Block):
                block = event.content._replace(stamp=stamp)
                self._outlets[event.topic].publish(block, settings.frame_id)
                self._end = self._start + round(event.due * 1e9)
                self._events["blocks"] += event.topic == "audio"
            elif self._motion:
                self._motion.publish(stamp, event.content)

    def _wait_for(self, event: Event, settings: AcquisitionParameters) -> bool:
        """Sleep until `event` is due by ROS time. False if the replay is to stop instead."""
        while not self._halt.is_set():
            now = self.now()
            if not 0 <= now - self._last_seen < _CLOCK_JUMP * 1e9:
                self._start += now - self._last_seen
                self._events["time jumps"] += 1
            self._last_seen = now
            remaining = event.due - (now - self._start) / 1e9
            if remaining <= 0:
                if event.topic == "audio" and remaining < -_STALL:
                    time.sleep(settings.block_duration / _CATCH_UP)
                return True
            time.sleep(min(remaining, _NAP))
        return False
