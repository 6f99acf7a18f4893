"""Utterances as any other node gets them: stamped audio, with the direction from TF."""

import math
import re
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from rclpy.node import Node

from robobss_ros.errors import InputError
from robobss_ros.io.messages import format_of, stamp_of, unpack
from robobss_ros.nodes.audio_topics import INFO, SELF_DESCRIBING, STAMPED
from robobss_ros.nodes.topics import Inlet
from robobss_ros.pipeline import Utterance

_TF = "tf2_msgs/msg/TFMessage"
_VOICE = re.compile(r"voice_person_([0-9]{1,9})")
_DEPTH = 100
_TRANSFORMS = 2000  # ten a second for each of a few voices, over the longest utterance


class UtteranceInlet:
    """Subscribing is what makes `separation` prepare utterances."""

    def __init__(self, node: Node) -> None:
        self._audio = Inlet(node, "separated/utterances", [STAMPED], _DEPTH, expected=STAMPED)
        self._info = Inlet(node, "separated/audio_info", [INFO], 1, expected=INFO, latched=True)
        self._tf: Inlet | None = None
        with suppress(ImportError):
            self._tf = Inlet(node, "/tf", [_TF], _TRANSFORMS, expected=_TF)
        self._described: Any = None
        self._waiting: deque[Any] = deque(maxlen=_DEPTH)
        self._transforms: deque[Any] = deque(maxlen=_TRANSFORMS)

    def poll(self) -> None:
        """Fetch what has arrived."""
        self._info.refresh()
        self._waiting.extend(self._audio.take())
        self._described = [self._described, *self._info.take()][-1]
        for message in self._tf.take() if self._tf else ():
            self._transforms.extend(t for t in message.transforms if _VOICE.match(t.child_frame_id))

    def take(self, index: Callable[[int], int]) -> list[Utterance]:
        """Those that were fetched, each starting at the `index` of its stamp.

        The message names neither stream nor track, so those are -1 and 0.
        """
        utterances = []
        while self._waiting and (self._described or SELF_DESCRIBING):
            message = self._waiting.popleft()
            with suppress(InputError):  # then the streams are unreadable too, and say why
                block = unpack(message, None if SELF_DESCRIBING else format_of(self._described))
                if (voice := _VOICE.fullmatch(message.header.frame_id)) and block.stamp:
                    half = round(len(block.audio) / block.format.rate * 5e8)
                    direction = self._direction(voice[0], block.stamp + half, half)
                    whose = -1, 0, int(voice[1]), direction
                    utterances.append(Utterance(index(block.stamp), block.audio[:, 0], *whose))
        return utterances

    def _direction(self, frame: str, stamp: int, reach: int) -> np.ndarray:
        """Azimuth and elevation of a frame, at the nearest time to `stamp` within `reach`."""
        own = [each for each in self._transforms if each.child_frame_id == frame]
        apart = [abs((stamp_of(each) or 0) - stamp) for each in own]
        if min(apart, default=math.inf) > reach:
            return np.full(2, np.nan)
        to = own[int(np.argmin(apart))].transform.translation
        return np.array([math.atan2(to.y, to.x), math.atan2(to.z, math.hypot(to.x, to.y))])
