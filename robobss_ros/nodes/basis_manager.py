"""The basis_manager node: picks the noise model's states from the motion, and trains models."""

from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from std_srvs.srv import Trigger

from robobss_ros.ego_noise.model import NoiseModel
from robobss_ros.ego_noise.motion import TWIST_COLUMNS, Reading, Source
from robobss_ros.ego_noise.states import StateRule
from robobss_ros.errors import InputError
from robobss_ros.io.messages import configured_format
from robobss_ros.microphones.arrays import load_array
from robobss_ros.nodes.audio_topics import MICROPHONES, AudioInlet
from robobss_ros.nodes.base import BaseNode
from robobss_ros.nodes.health import Part
from robobss_ros.nodes.live_training import LiveTraining, ModelFolder
from robobss_ros.nodes.motion_topics import ANY_MOTION, LABEL, MotionInlet
from robobss_ros.nodes.remote import RemoteParameters
from robobss_ros.nodes.state_plan import StatePlan
from robobss_ros.nodes.topics import check_name
from robobss_ros.settings import Settings
from robobss_ros.settings.declaration import declarations
from robobss_ros.settings.nodes import BasisManagerParameters

_POLL = 0.1  # s
_AUDIO_DEPTH = 1000
_RULE_SETTINGS = {"noise_model", "motion_lag", "motion_timeout"}
_STILL = dict.fromkeys(TWIST_COLUMNS, 0.0)


class BasisManager(BaseNode[BasisManagerParameters]):
    """The separation node's parameters are the one record of the model and the motion settings.

    This node reads them each second. A `state_stamp` of 0 shows that the other has restarted.
    """

    def __init__(self) -> None:
        super().__init__("basis_manager", BasisManagerParameters)
        self._engine: Settings | None = None
        self._first_model = ""  # the one that the separation node starts with
        self._model: NoiseModel | None = None
        self._plan: StatePlan | None = None
        self._motion: MotionInlet | None = None
        self._label: Reading | None = None
        self._seeds: list[Reading] = []
        self._moved, self._mismatches = False, 0
        self._state, self._sent, self._restarts = "", 0, 0
        self._problem = self._refusal = ""
        self._training: tuple[LiveTraining, AudioInlet] | None = None
        self._watch: Any = None  # on the diagnostics, while a saved model waits for the audio

    def start(self) -> None:
        self._separation = RemoteParameters(self, self.settings.separation_node)
        self.create_service(Trigger, "~/start_training", self._start_training)
        self.create_service(Trigger, "~/stop_training", self._stop_training)
        self.every(_POLL, self._poll)

    def reconfigure(self, settings: BasisManagerParameters, given: set[str]) -> None:
        if self._engine and "motion_topics" in given:
            self._subscribe(settings.motion_topics or self._engine.motion_topics)

    def tick(self) -> None:
        self._ask()
        if self._motion:
            self._motion.refresh()
            if self._motion.commanded and not self._moved:
                self._seeds.append(Reading(Source.COMMANDED, _STILL))
        if self._training:
            self._training[1].refresh()

    def close(self) -> None:
        if self._training:
            self._training[0].discard()

    def report(self) -> list[Part]:
        warnings = self._motion.problems if self._motion else []
        published = self._motion.published if self._motion else {}
        if not self._separation.reachable:
            warnings.append(self._absent)
        elif self._model and len(self._model.states) > 1 and not published:
            warnings.append(
                "No motion is published, so all states are admitted. Set motion_topics."
            )
        values = {
            "noise model": self._engine.noise_model if self._engine else "",
            "motion topics": ", ".join(published),
            "changes sent": self._sent,
            "restarts of separation": self._restarts,
        }
        summary = (self._state or "all") if self._model else "No noise model"
        parts = [Part("state", summary, values, warnings, [self._problem, self._refusal])]
        if self._training:
            training, audio = self._training
            summary = f"Recording: {training.seconds:.0f} s so far"
            parts.append(Part("training", summary, {}, [training.problem, audio.problem]))
        return parts

    @property
    def _absent(self) -> str:
        name = self.settings.separation_node
        return f"Cannot reach the node {name}. Start it, or set separation_node."

    def _poll(self) -> None:
        if self._motion is None:
            self._ask()
            return
        if not self._motion.published:
            self._motion.refresh()  # sooner than each second, to catch a recording's first rows
        now = self.now()
        readings = [(now, seed) for seed in self._seeds] + self._motion.take(now)
        self._seeds = []
        for _, reading in readings:
            self._label = reading if reading.label is not None else self._label
            self._moved |= bool(reading.speeds)
        if self._training:
            self._training[0].add(self._training[1].take(), readings, now)
        if self._plan:
            timed = ((stamp / 1e9, reading) for stamp, reading in readings)
            for time, state in self._plan.update(timed, now / 1e9):
                self._send(time, state)

    def _send(self, time: float, state: str) -> None:
        self._state, self._sent = state, self._sent + 1
        self._separation.set({"state": state, "state_stamp": max(time, 1e-9)}, self._on_result)

    def _on_result(self, refusal: str) -> None:
        self._refusal = refusal

    def _ask(self) -> None:
        if self._separation.reachable:
            sent = self._sent
            names = ["state", "state_stamp", *declarations(Settings)]
            self._separation.get(names, lambda values: self._follow(values, sent == self._sent))

    def _follow(self, values: dict[str, Any], up_to_date: bool) -> None:
        """Act on the separation node's parameters. They are `up_to_date` if none was sent since."""
        if not values:
            self._problem = f"{self.settings.separation_node} is not a separation node."
            return
        state, restarted = str(values.pop("state")), not values.pop("state_stamp") and up_to_date
        old, new = self._engine, Settings().updated(values)
        if old and restarted and new.noise_model == self._first_model != old.noise_model:
            self._separation.set({"noise_model": old.noise_model}, self._on_result)
            new = new.updated({"noise_model": old.noise_model})
        elif restarted or not old:
            self._first_model = new.noise_model if restarted else ""
        self._engine = new
        if restarted and (self._sent or not old):
            self._reuse_model(new)
        self._restarts += bool(restarted and self._sent)  # or it has just not been told yet
        try:
            if not old or not self._motion or old.motion_topics != new.motion_topics:
                self._subscribe(self.settings.motion_topics or new.motion_topics)
            if not old and self._motion and LABEL in self._motion.published.values():
                self._label = Reading(Source.HELD, label=state)  # it will not be published again
            if not old or self._problem or old.differences(new) & _RULE_SETTINGS:
                self._load(new)
            self._problem = ""
        except InputError as error:
            self._problem = str(error)
        # One answer can overtake a state that is on its way; two in a row cannot.
        self._mismatches = self._mismatches + 1 if up_to_date and state != self._state else 0
        if restarted or self._mismatches > 1:
            if self._plan:
                self._plan.forget_sent()
            elif restarted:
                self._send(0, state)

    @property
    def _models(self) -> ModelFolder:
        return ModelFolder(self.settings.model_folder, self._separation_name)

    @property
    def _separation_name(self) -> str:
        return str(self.resolve_topic_name(self.settings.separation_node, only_expand=True))

    def _reuse_model(self, engine: Settings) -> None:
        """Give a separation node that has just started the model that was last trained live.

        One that does not fit would keep it from starting. Without an array to check against, the
        model waits until audio flows, when that node checks it and can refuse it.
        """
        log, path = self.get_logger(), self._models.latest()
        if not path or engine.noise_model:
            if engine.noise_model:
                other = path and str(path) != engine.noise_model
                instead = f" Leave noise_model empty for {path}, trained live." if other else ""
                log.info(f"Using the noise model {engine.noise_model}.{instead}")
            return

        def tell(refusal: str) -> None:
            if refusal:
                log.warning(f"Not using the noise model {path}, trained live: {refusal}")
            else:
                log.info(f"Using the noise model {path}, trained live.")

        def on_diagnostics(message: DiagnosticArray) -> None:
            running = f"{self._separation_name.lstrip('/')}: engine"
            if self._watch and any(status.name == running for status in message.status):
                self.destroy_subscription(self._watch)
                self._watch = None
                if self._engine and not self._engine.noise_model:
                    self._separation.set({"noise_model": str(path)}, tell)

        try:
            array = None if engine.microphone_frames else load_array(engine)
            if array is not None:
                NoiseModel.load(path).check_fits(engine.rate, len(array.positions), array.positions)
                self._separation.set({"noise_model": str(path)}, tell)
            elif not self._watch:
                self._watch = self.create_subscription(
                    DiagnosticArray, "/diagnostics", on_diagnostics, 10
                )
        except InputError as error:
            tell(str(error))

    def _subscribe(self, topics: tuple[str, ...]) -> None:
        for topic in topics:
            check_name(topic)
        if self._motion:
            self._motion.close()
        self._motion = MotionInlet(self, topics, ANY_MOTION)

    def _load(self, engine: Settings) -> None:
        self._model = self._plan = None
        if engine.noise_model:
            self._model = NoiseModel.load(engine.noise_model)
            self._plan = StatePlan(StateRule(self._model, engine.motion_lag, engine.motion_timeout))
            self._seeds, self._moved = [self._label] if self._label else [], False

    def _start_training(self, request: Any, response: Any) -> Any:
        if self._training:
            response.message = "Training has started already. Call stop_training to finish it."
            return response
        try:
            if not (self._engine and self._motion):
                raise InputError(self._problem or self._absent)
            topic, fallback = (
                self._engine.input_topic or MICROPHONES,
                configured_format(self._engine),
            )
            audio = AudioInlet(self, topic, _AUDIO_DEPTH, fallback)
            self._training = LiveTraining(self._engine), audio
        except (InputError, OSError) as error:
            response.message = str(error)
            return response
        self._seeds += [self._label] if self._label else []
        self._moved = False
        response.success = True
        response.message = "Recording. Drive through every motion, and then call stop_training."
        return response

    def _stop_training(self, request: Any, response: Any) -> Any:
        """Training takes seconds. Meanwhile the separation node keeps its state."""
        if not self._training:
            response.message = "Nothing is being recorded. Call start_training first."
            return response
        (training, audio), self._training = self._training, None
        training.add(audio.take(last=True), [], self.now())
        audio.close()
        try:
            path, report = training.finish(self._models)
        except (InputError, OSError) as error:
            response.message = f"{error} The earlier model stays in use."
            return response
        self._separation.set({"noise_model": str(path)}, self._on_result)
        response.success, response.message = True, f"{report}\nWrote {path}."
        self.get_logger().info(response.message)
        return response
