"""One run of the evaluation node: running scores, and files that overwrite nothing."""

import itertools
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import soundfile

from robobss_ros.atomic import replacing
from robobss_ros.evaluation.metrics import Scores
from robobss_ros.evaluation.running import Scorer
from robobss_ros.io.folders import SUMMARY
from robobss_ros.io.result_folder import UTTERANCES
from robobss_ros.nodes.alignment import Alignment, TopicBuffer
from robobss_ros.offline.tables import UtteranceFiles
from robobss_ros.pipeline import Utterance

_LONGEST = 500_000_000  # samples, which keeps a float WAV under 2 GiB
_FAILURES = (
    OSError,
    soundfile.SoundFileError,
    AssertionError,
)  # the last is soundfile's short write


def claim_folder(output: str, names: list[str]) -> Path:
    """`output` if it holds none of `names`, and otherwise a new folder in it.

    Any node on the network can set `output`, so no file there is ever replaced.
    """
    folder = Path(output).expanduser().absolute()
    folder.mkdir(parents=True, exist_ok=True)
    unfinished = list(folder.glob(".partial-*"))  # another node's, which will take those names
    if not unfinished and not any(os.path.lexists(folder / name) for name in names):
        return folder
    candidates = (folder / f"run_{number}" for number in itertools.count(2))
    fresh = next(candidate for candidate in candidates if not os.path.lexists(candidate))
    fresh.mkdir()
    return fresh


class Scoring:
    """Scores `streams` against `reference` if given, with gains over `microphone` if given.

    Attributes:
        problem: why it has stopped writing, or "". Scoring goes on, and what was written is kept.
    """

    def __init__(
        self,
        streams: list[TopicBuffer],
        reference: TopicBuffer | None,
        microphone: TopicBuffer | None,
        output: str,
    ) -> None:
        rate = streams[0].rate
        talkers = reference.channels if reference else 0
        self.scorer = Scorer(rate, len(streams), talkers, microphone is not None)
        self._streams, self._reference, self._microphone = len(streams), reference, microphone
        self._alignment = Alignment(streams, [each for each in (microphone, reference) if each])
        names = [f"source_{index}.wav" for index in range(len(streams))]
        names += ["microphone.wav"] if microphone else []
        self.folder: Path | None = None
        self.problem = ""
        self._output, self._first = output, streams[0]
        self._spoken: UtteranceFiles | None = None
        self._files: list[soundfile.SoundFile] = []
        self._open = ExitStack()
        if output:
            with self._writing(), ExitStack() as stack:
                self.folder = claim_folder(
                    output, [*names, SUMMARY, UTTERANCES, f"{UTTERANCES}.csv"]
                )
                paths = [stack.enter_context(replacing(self.folder / name)) for name in names]
                self._files = [
                    stack.enter_context(soundfile.SoundFile(path, "w", rate, 1, "FLOAT"))
                    for path in paths
                ]
                self._open = stack.pop_all()

    @property
    def seconds(self) -> float:
        return self.scorer.samples / self.scorer.rate

    @property
    def full(self) -> bool:
        return self.scorer.samples >= _LONGEST

    def advance(self, everything: bool = False) -> None:
        """Score and write what has arrived on all topics."""
        parts = self._alignment.take(everything)
        if not len(parts[0]):
            return
        self.scorer.push(
            np.hstack(parts[: self._streams]),
            parts[-1] if self._reference else None,
            parts[self._streams][:, 0] if self._microphone else None,
        )
        with self._writing():
            for file, part in zip(self._files, parts, strict=False):
                file.write(part)

    def index(self, stamp: int) -> int:
        """The sample of the files at which a recent stamp falls."""
        return self._first.index(stamp) - self._alignment.position + self.scorer.samples

    def keep(self, utterance: Utterance) -> None:
        """Write an utterance beside the streams, as `robobss separate --utterances` does."""
        if self.folder and self._files:
            with self._writing():
                rate = self.scorer.rate
                self._spoken = self._spoken or UtteranceFiles(self.folder / UTTERANCES, rate)
                self._spoken.add(utterance)

    def finish(self) -> Scores:
        """Complete the files, and return the scores of the whole run."""
        self.advance(everything=True)
        scores = self.scorer.summary()
        with self._writing():
            self._open.close()
            if self._spoken:
                self._spoken.write_list()
            if self.folder:
                with replacing(self.folder / SUMMARY) as path:
                    summary = {"seconds": self.seconds, **scores}
                    path.write_text(json.dumps(summary, indent=1) + "\n")
        return scores

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            reason = getattr(error, "strerror", None) or "the disk may be full"
            self.problem = self.problem or (
                f"Cannot write to {self.folder or self._output} after {self.seconds:.1f} s: "
                f"{reason}. Scoring goes on. Make room, and set output again."
            )
            self._files = []
            with suppress(*_FAILURES):
                self._open.close()
            if self.folder and self.folder != Path(self._output).expanduser().absolute():
                with suppress(OSError):
                    self.folder.rmdir()  # if it is empty
                    self.folder = None
