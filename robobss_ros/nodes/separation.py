"""The separation node: microphone audio in, one stream per talker out."""

import time
from collections import Counter
from collections.abc import Container

from rclpy.executors import Executor
from rclpy.parameter import Parameter

from robobss_ros.errors import InputError
from robobss_ros.io.messages import configured_format
from robobss_ros.io.pcm import AudioFormat, Block
from robobss_ros.microphones.arrays import load_array
from robobss_ros.nodes.audio_topics import MICROPHONES, AudioInlet
from robobss_ros.nodes.backlog import Backlog
from robobss_ros.nodes.base import BaseNode
from robobss_ros.nodes.compiler import Compiler
from robobss_ros.nodes.health import Part
from robobss_ros.nodes.load import Load
from robobss_ros.nodes.local_audio import LocalInlet, LocalOutlet
from robobss_ros.nodes.robot_topics import RobotTopics
from robobss_ros.nodes.separation_health import Losses, attention_health, engine_health, load_health
from robobss_ros.nodes.session import Session
from robobss_ros.nodes.stream_topics import StreamTopics
from robobss_ros.nodes.tf_geometry import TfGeometry
from robobss_ros.nodes.topics import check_name, serve
from robobss_ros.pipeline.attention import check_persons
from robobss_ros.pipeline.warmup import start_numba
from robobss_ros.settings import Settings
from robobss_ros.settings.nodes import SeparationParameters

_SERVING_PERIOD = 0.06  # s
_STOPPED = 1.0  # s beyond a block's length without audio, after which open turns are delivered
_MARKS = ("attend", "background")


class Separation(BaseNode[SeparationParameters]):
    """Runs a `Session` for as long as the input's rate and channel count stay the same.

    `local` is the outlet of an acquisition node in this process.
    """

    _streams: StreamTopics
    _robot: RobotTopics
    _input: AudioInlet | LocalInlet

    def __init__(self, local: LocalOutlet | None = None) -> None:
        super().__init__("separation", SeparationParameters)
        self._local = local
        self._session: Session | None = None
        self._load, self._losses = Load(), Losses()
        self._backlog = Backlog(self._load)
        self._compiler, self._geometry = Compiler(self), TfGeometry(self)
        self._events: Counter[str] = Counter()
        self._problem = ""
        self._serve_at = self._retry_at = self._block_seconds = 0.0
        self._latency: float | None = None  # of one block a second
        self._first_marks: dict[str, str] = {}  # as the session began

    def start(self) -> None:
        self._compiler.require_kernels()
        load_array(self._engine(self.settings))
        self._connect(self.settings)
        start_numba()  # while DDS looks for the other nodes

    def may_change(self, name: str) -> bool:
        return self._session is None

    def reconfigure(self, settings: SeparationParameters, given: set[str]) -> None:
        changed = self.settings.differences(settings)
        if self._session:
            pipeline = self._session.pipeline
            model = pipeline.setup.noise_model
            if "state" in given and "noise_model" not in given and model:
                model.mask(settings.state)
            if changed & vars(pipeline.settings).keys() or given & {"noise_model", "attend"}:
                said = pipeline.notes
                pipeline.update(self._engine(settings), "noise_model" in given, "attend" in given)
                self._log_notes(said)
        elif changed - {"state", "state_stamp"}:
            check_persons(self.settings, settings, known=())
            if changed - {"state", "state_stamp", *_MARKS}:
                load_array(self._engine(settings))
                self._connect(settings)
            self._retry_at = 0.0
        self._streams.configure(settings)
        if given & {"state", "state_stamp"}:
            stamp = settings.state_stamp if "state_stamp" in given else 0
            self._robot.set_state(round(stamp * 1e9), settings.state)

    def spin_once(self, executor: Executor) -> None:
        """Wait on the audio alone, since a turn of the executor costs more than `gss` does."""
        if not self.started:
            executor.spin_once()
            return
        waiting = self._backlog.blocks
        if not waiting:
            self._input.wait(_SERVING_PERIOD)
        if blocks := self._input.take():
            depth = self.settings.queue_depth + self._input.waited
            self._backlog.add(blocks, depth, running=bool(self._session))
        if len(waiting) > 1 or time.monotonic() >= self._serve_at:
            serve(executor)
            self._streams.count_subscribers()
            self._serve_at = time.monotonic() + _SERVING_PERIOD
        if waiting:
            self._work(waiting.popleft())
        elif self._session and self._backlog.silence > _STOPPED + self._block_seconds:
            self._streams.hush(self._session.end_turns())

    def tick(self) -> None:
        if isinstance(self._input, LocalInlet) and not self._is_local(self.settings):
            self._input.close()
            self._backlog.blocks.extend(self._input.take())
            self._input = self._listen(self.settings)
        self._input.refresh()
        self._robot.refresh()
        self._streams.announce()

    def close(self) -> None:
        if self.started:
            self._backlog.blocks.extend(self._input.take(last=True))
        while self._backlog.blocks:
            self._work(self._backlog.blocks.popleft())
        self._finish()
        self._compiler.close()

    def report(self) -> list[Part]:
        session, inlet = self._session, self._input
        events = self._events + self._backlog.events + inlet.events
        events += session.events if session else Counter()
        lost = self._losses.warning(inlet.why_silent, self._backlog.silence, events)
        summary = str(session.format) if session else "Idle"
        values, errors = {"blocks": 0, "lost blocks": 0, **events}, [inlet.problem or self._problem]
        parts = [Part("input", summary, values, [*self._robot.problems, lost], errors)]
        if session:
            latency, self._latency = self._latency, None
            parts.append(engine_health(session.pipeline, self.settings.state))
            parts += [attention_health(session.pipeline), load_health(self._load, latency)]
        return parts

    def _connect(self, settings: SeparationParameters) -> None:
        """Create the topics, in place of any from before."""
        for name in (
            *settings.motion_topics,
            settings.input_topic,
            settings.speaking_topic,
            settings.loudspeaker_topic,
            f"{settings.voices_namespace}/tracked",
        ):
            check_name(name or MICROPHONES)
        if settings.loudspeaker_topic and settings.loopback_channel >= 0:
            raise InputError("Set loopback_channel or loudspeaker_topic, but not both.")
        configured_format(settings)  # a bad one is refused while the old topics still stand
        for endpoint in (self._streams, self._robot, self._input) if self.started else ():
            endpoint.close()
        self._streams = StreamTopics(self, settings)
        self._robot = RobotTopics(self, settings, settings.state)
        self._input = self._listen(settings)

    def _is_local(self, settings: SeparationParameters) -> bool:
        topic = self.resolve_topic_name(settings.input_topic or MICROPHONES)
        return bool(self._local and self._local.is_all_of(topic))

    def _listen(self, settings: SeparationParameters) -> AudioInlet | LocalInlet:
        if self._local and self._is_local(settings):
            return LocalInlet(self._local, settings.queue_depth)
        topic = settings.input_topic or MICROPHONES
        return AudioInlet(self, topic, settings.queue_depth, configured_format(settings))

    def _engine(self, settings: SeparationParameters) -> Settings:
        running = self._session.pipeline.settings if self._session else None
        return self._geometry.placed(settings.engine, running)

    def _work(self, block: Block) -> None:
        if not len(block.audio):
            self._finish()
        elif session := self._session_for(block.format):
            self._block_seconds = len(block.audio) / block.format.rate
            with self._load.timing(self._block_seconds):
                self._separate(session, block)

    def _separate(self, session: Session, block: Block) -> None:
        # Persons are recognised from their utterances, so a mark on one needs them too.
        settings = self.settings
        named = "person" in settings.attend or "person" in settings.background
        session.pipeline.utterances = self._streams.wants_utterances or named
        for silence in session.place(block, self.now):
            self._streams.publish(silence)
        self._robot.cue(session)
        separated = session.push(block)
        self._streams.publish(separated)
        self._events["blocks"] += 1
        if self._latency is None and len(separated.audio):
            self._latency = (self.now() - separated.stamp) / 1e9

    def _session_for(self, audio_format: AudioFormat) -> Session | None:
        if self._session and not self._session.fits(audio_format):
            self._events["format changes"] += 1
            self._finish()
        if self._session is None and time.monotonic() >= self._retry_at:
            try:
                self._session = Session(self._engine(self.settings), audio_format)
            except InputError as error:
                self._problem, self._retry_at = str(error), time.monotonic() + 0.5
            else:
                self._problem = ""
                self._first_marks = {name: getattr(self.settings, name) for name in _MARKS}
                self._streams.resize(self._session.pipeline.streams)
                self.get_logger().info(f"Separating {audio_format} with {self.settings.method}.")
                self._log_notes()
        return self._session

    def _finish(self) -> None:
        if self._session:
            self._streams.publish(self._session.flush())
            self._streams.finish()
            self._events += self._session.events
            self._session = None
            self._restore_marks()

    def _restore_marks(self) -> None:
        """The next session knows neither this one's persons nor its room."""
        if any(getattr(self.settings, name) != old for name, old in self._first_marks.items()):
            self.get_logger().info("The audio has ended, so attend and background are reset.")
            self.set_parameters_atomically(
                [Parameter(name, value=old) for name, old in self._first_marks.items()]
            )

    def _log_notes(self, said: Container[str] = ()) -> None:
        for note in self._session.pipeline.notes if self._session else ():
            if note not in said:
                self.get_logger().info(note)
