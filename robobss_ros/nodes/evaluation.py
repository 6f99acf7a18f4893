"""The evaluation node: scores the separated streams as they come, and keeps them as files."""

import json
import math
import time

from std_msgs.msg import String

from robobss_ros.errors import InputError
from robobss_ros.evaluation.metrics import Scores
from robobss_ros.evaluation.tables import score_table
from robobss_ros.io.pcm import Block
from robobss_ros.nodes.alignment import TopicBuffer
from robobss_ros.nodes.audio_topics import INFO, AudioInlet
from robobss_ros.nodes.base import BaseNode
from robobss_ros.nodes.health import Part
from robobss_ros.nodes.scoring import Scoring
from robobss_ros.nodes.topics import Inlet, check_name, publisher
from robobss_ros.nodes.utterance_inlet import UtteranceInlet
from robobss_ros.settings.engine import MOST_MICROPHONES
from robobss_ros.settings.nodes import EvaluationParameters

_POLL = 0.2  # s
_DEPTH = 2000  # scoring comes in bursts
_USUAL_STREAMS = 4  # subscribed to before they show, so that their start is not missed
_ROLL_CALL = 1.0  # s of audio by which every topic of a run must be in the graph
_LAST_CALL = 8.0  # s of audio by which the microphones, and each topic in the graph, must have come
_TRAIL = 0.3  # s by which the last utterances, which are long messages, may trail the streams
_LATE = 0.1  # s by which the streams may start after the microphones

_GAPS = (
    "Audio is missing, and is scored as silence. It was lost earlier on its way, or this node is "
    "too slow to keep up."
)

REFERENCE, MICROPHONE = "reference", "microphone"


class Evaluation(BaseNode[EvaluationParameters]):
    """A run ends when the streams end, when their format or number changes, or with the node."""

    def __init__(self) -> None:
        super().__init__("evaluation", EvaluationParameters)
        self._inlets: dict[int | str, AudioInlet] = {}
        self._tracks: dict[int | str, TopicBuffer] = {}
        self._scoring: Scoring | None = None
        self._recent: Scores = {}
        self._problem = self._warning = self._unwritable = self._reported = ""
        self._streams = 0
        self._utterances: UtteranceInlet | None = None
        self._ended_at = 0.0  # when streams ended that still wait for another topic

    def start(self) -> None:
        check_name(self.settings.input_topic)
        self._inlets[REFERENCE] = AudioInlet(self, "reference/audio_stamped", _DEPTH)
        self._scores = publisher(self, String, "~/scores", 10, latched=True)
        self._subscribe(_USUAL_STREAMS)
        self._ready = Inlet(
            self, "separated/source_0/audio_info", [INFO], 1, expected=INFO, latched=True
        )
        self.every(_POLL, self._poll)

    def reconfigure(self, settings: EvaluationParameters, given: set[str]) -> None:
        if given & {"output", "microphone"}:
            self._finish()
            self._problem = self._unwritable = self._reported = ""

    def tick(self) -> None:
        for inlet in self._inlets.values():
            inlet.refresh()
        while self._streams < MOST_MICROPHONES and self._inlets[self._streams - 1].published:
            self._subscribe(self._streams + 1)
        last = len(self._stream_tracks()) - 1
        if last > 0 and self._inlets[0].published and not self._inlets[last].published:
            self._finish()
        if self._scoring and self._scoring.seconds >= 1:
            self._recent = self._scoring.scorer.recent()
            self._scores.publish(String(data=json.dumps(self._recent)))

    def close(self) -> None:
        if not self.started:
            return
        self._poll(last=True)
        self._finish()
        if self._unwritable != self._reported:
            self.get_logger().error(self._unwritable)

    def report(self) -> list[Part]:
        self._reported = self._unwritable
        errors = [
            self._problem,
            self._unwritable,
            *(inlet.problem for inlet in self._inlets.values()),
        ]
        if not self._scoring:
            waiting = f"No audio on {self._inlets[0].name}. Is separation running?"
            return [Part("scores", "", {}, [waiting], errors)]
        gaps = sum(track.gaps for track in self._tracks.values())
        return [
            Part(
                "scores",
                f"Scored {self._scoring.seconds:.0f} s",
                {"gaps": gaps, **self._recent},
                [self._warning, _GAPS if gaps else ""],
                errors,
            )
        ]

    def _subscribe(self, streams: int) -> None:
        for index in range(self._streams, streams):
            self._inlets[index] = AudioInlet(
                self, f"separated/source_{index}/audio_stamped", _DEPTH
            )
        self._streams = streams

    def _poll(self, last: bool = False) -> None:
        self._keep_utterances()
        for name, inlet in self._inlets.items():
            for block in inlet.take(last):
                self._add(name, block)
        streams = self._stream_tracks()
        if MICROPHONE not in self._inlets:
            # A file starts once this node subscribes, so separation must have found it first.
            self._ready.refresh()
            if self._ready.take() or streams:
                self._ready.close()
                self._inlets[MICROPHONE] = AudioInlet(self, self.settings.input_topic, _DEPTH)
        if not streams:
            return
        heard = (streams[0].end - streams[0].start) / streams[0].rate
        ended = all(track.ended for track in streams)
        if not self._scoring:
            self._ended_at = (self._ended_at or time.monotonic()) if ended else 0.0
            heard += time.monotonic() - self._ended_at if ended else 0
            if not (last or heard >= _LAST_CALL or (heard >= _ROLL_CALL and self._all_present())):
                return
            self._open(streams)
        if self._scoring:
            self._scoring.advance()
            self._unwritable = self._unwritable or self._scoring.problem
        if ended or (self._scoring and self._scoring.full):
            self._finish()
        if ended and self.settings.at_end == "exit":
            self.stop()

    def _keep_utterances(self) -> None:
        """They cost `separation` work, so they are asked for only when files are."""
        if self.settings.output and not self._utterances:
            self._utterances = UtteranceInlet(self)
        if not self._utterances:
            return
        self._utterances.poll()
        if scoring := self._scoring:
            for utterance in self._utterances.take(scoring.index):
                if utterance.start + len(utterance.audio) <= 0:  # an earlier run's
                    continue
                scoring.keep(utterance)
                time, azimuth = utterance.start / scoring.scorer.rate, utterance.direction[0]
                where = "" if math.isnan(azimuth) else f", from {math.degrees(azimuth) % 360:.0f}°"
                self.get_logger().info(f"person_{utterance.person} spoke at {time:.1f} s{where}.")

    def _all_present(self) -> bool:
        for inlet in self._inlets.values():
            inlet.refresh()
        awaited = {name for name, inlet in self._inlets.items() if inlet.published}
        return {MICROPHONE, *awaited} <= self._tracks.keys()

    def _add(self, name: int | str, block: Block) -> None:
        if name == MICROPHONE:
            channel = self.settings.microphone
            block = block._replace(audio=block.audio[:, channel : channel + 1])
        shape = block.format.rate, block.audio.shape[1]
        track = self._tracks.get(name)
        if track is None or (track.rate, track.channels) != shape:
            if not len(block.audio):
                return
            if self._scoring:
                self._finish()
            track = self._tracks[name] = TopicBuffer(*shape)
        track.add(block)

    def _stream_tracks(self) -> list[TopicBuffer]:
        streams: list[TopicBuffer] = []
        while len(streams) in self._tracks:
            streams.append(self._tracks[len(streams)])
        return streams

    def _open(self, streams: list[TopicBuffer]) -> None:
        self._warning, self._ended_at = "", 0.0
        reference, microphone = (self._beside(name, streams[0]) for name in (REFERENCE, MICROPHONE))
        if microphone and (late := (streams[0].start - microphone.start) / microphone.rate) > _LATE:
            self._warning += f"The first {late:.1f} s of the input have no streams. "
        output = "" if self._unwritable else self.settings.output
        try:
            self._scoring = Scoring(streams, reference, microphone, output)
            self._problem = ""
        except InputError as error:
            self._problem = f"Cannot start scoring: {error}"

    def _beside(self, name: str, stream: TopicBuffer) -> TopicBuffer | None:
        """The track `name`, if it can be scored along with `stream`."""
        track = self._tracks.get(name)
        if track is None or track.end / track.rate <= stream.start / stream.rate:
            return None
        if track.rate != stream.rate:
            self._warning += (
                f"The {name} is at {track.rate} Hz and the streams are at {stream.rate} Hz, so it "
                "is left out. `robobss evaluate` resamples. "
            )
        elif not track.channels:
            self._warning += (
                f"The input has no channel {self.settings.microphone}. Set microphone. "
            )
        else:
            return track
        return None

    def _finish(self) -> None:
        if self._scoring and self._utterances:
            time.sleep(_TRAIL)
        self._keep_utterances()
        scoring, self._scoring, self._recent, self._tracks = self._scoring, None, {}, {}
        if scoring is None:
            return
        scores = scoring.finish()
        self._unwritable = self._unwritable or scoring.problem
        self._scores.publish(String(data=json.dumps(scores)))
        where = f"Files are in {scoring.folder}." if scoring.folder else ""
        said = f"Scored {scoring.seconds:.1f} s. {self._warning}{where}"
        self.get_logger().info(f"{said.strip()}\n{score_table(scores)}")
