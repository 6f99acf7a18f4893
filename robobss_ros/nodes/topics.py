"""Publishers and subscriptions that cost the executor as little as possible.

rclpy rebuilds its wait set for every message, at a cost that grows with each entity in it. So
nothing here registers QoS event handlers, and subscriptions are read outside the executor.
"""

import pkgutil
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from builtin_interfaces.msg import Time
from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.exceptions import NameValidationException
from rclpy.executors import Executor, TimeoutException
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.publisher import Publisher, PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import SubscriptionEventCallbacks
from rclpy.validate_topic_name import validate_topic_name

from robobss_ros.errors import InputError

_MOST_CALLS = 20  # in one turn, so that a flood of requests cannot starve the audio


def time_message(stamp: int) -> Time:
    """A stamp in nanoseconds as a message."""
    sec, nanosec = divmod(max(stamp, 0), 1_000_000_000)
    return Time(sec=sec, nanosec=nanosec)


def message_class(name: str) -> Any:
    """The class of a type named as in `std_msgs/msg/Bool`."""
    return pkgutil.resolve_name(name.replace("/msg/", ".msg:"))


def check_name(name: str) -> None:
    """Refuse what cannot name a topic or service."""
    try:
        validate_topic_name(name)
    except NameValidationException as error:
        reason = str(error).splitlines()[0].rstrip(":")
        raise InputError(f"{name!r} is no ROS name. {reason}.") from None


def _qos(depth: int, reliable: bool, latched: bool) -> QoSProfile:
    return QoSProfile(
        depth=depth,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
    )


def publisher(node: Node, kind: Any, topic: str, depth: int, latched: bool = False) -> Publisher:
    """A reliable publisher, which suits reliable and best-effort subscribers alike."""
    events = PublisherEventCallbacks(use_default_callbacks=False)
    return node.create_publisher(kind, topic, _qos(depth, True, latched), event_callbacks=events)


class Latest:
    """A latched topic that is published when its value changes."""

    def __init__(self, node: Node, kind: Any, topic: str) -> None:
        self.publisher = publisher(node, kind, topic, 1, latched=True)
        self._kind, self._value = kind, None

    def set(self, value: Any) -> None:
        if value != self._value:
            self._value = value
            self.publisher.publish(self._kind(data=value))


class _Unserved(MutuallyExclusiveCallbackGroup):
    """Keeps its entities out of the executor's wait set."""

    def can_execute(self, entity: Any) -> bool:
        return False


def serve(executor: Executor) -> None:
    """Run the timers and services that are ready, and wait for none."""
    with suppress(TimeoutException):
        for _ in range(_MOST_CALLS if any(map(has_calls, executor.get_nodes())) else 0):
            handler, _, _ = executor.wait_for_ready_callbacks(timeout_sec=0)
            handler()
            handler.result()


def has_calls(node: Node) -> bool:
    """Whether a timer, a service or the clock is due. To ask the executor costs far more."""
    if any(timer.is_ready() for timer in node.timers):
        return True
    services = list(node.services)
    served = [each for each in node.subscriptions if not isinstance(each.callback_group, _Unserved)]
    waiting = rclpy_implementation.WaitSet(
        len(served), 0, 0, 0, len(services), 0, node.context.handle
    )
    for service in services:
        waiting.add_service(service.handle)
    for subscription in served:
        waiting.add_subscription(subscription.handle)
    waiting.wait(0)
    return bool(waiting.get_ready_entities("service") or waiting.get_ready_entities("subscription"))


class Inlet:
    """A subscription that takes its type and QoS from whoever publishes the topic.

    Args:
        kinds: the names of the types that it accepts.
        expected: a type to subscribe with before any publisher shows, so that nothing is missed.
        latched: whether to fetch messages from before it subscribed, where publishers keep them.
        raw: whether to leave messages serialised.

    Attributes:
        kind: the name of the type subscribed to, or "".
        published: whether anyone publishes the topic in an accepted type.
        publishers: the full name of each node that does.
        problem: what is wrong with the topic's type, or "".
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        kinds: Collection[str],
        depth: int,
        *,
        expected: str = "",
        latched: bool = False,
        raw: bool = False,
    ) -> None:
        check_name(topic)
        self.name = node.resolve_topic_name(topic)
        self.kind, self.published, self.problem = "", False, ""
        self.publishers: list[str] = []
        self._node, self._topic, self._kinds, self._depth = node, topic, kinds, depth
        self._latched, self._raw = latched, raw
        self._group = _Unserved()
        self._wait_set: Any = None
        self._subscription: Any = None
        self._terms = ("", False, False)
        self.refresh()
        if expected and not self.kind:
            self._subscribe(expected, reliable=True, latched=False)

    def refresh(self) -> None:
        """Look at the publishers, and subscribe anew if they need other terms."""
        everyone = self._node.get_publishers_info_by_topic(self._topic)
        fitting = [each for each in everyone if each.topic_type in self._kinds]
        self.published, self.problem = bool(fitting), ""
        self.publishers = sorted(f"{e.node_namespace.rstrip('/')}/{e.node_name}" for e in fitting)
        if fitting:
            offers = [each.qos_profile for each in fitting]
            reliable = all(qos.reliability == ReliabilityPolicy.RELIABLE for qos in offers)
            latched = all(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL for qos in offers)
            kinds = [each.topic_type for each in fitting]
            kind = self.kind if self.kind in kinds else kinds[0]
            self._subscribe(kind, reliable, latched and self._latched)
        elif everyone:
            self.problem = (
                f"{self.name} carries {everyone[0].topic_type}. "
                f"Name a topic of {' or '.join(self._kinds)}."
            )

    def wait(self, seconds: float) -> None:
        """Sleep until a message is waiting, or for `seconds`. It needs an `expected` type."""
        if self._wait_set is None:
            context = self._node.context.handle
            self._wait_set = rclpy_implementation.WaitSet(1, 0, 0, 0, 0, 0, context)
        self._wait_set.clear_entities()
        self._wait_set.add_subscription(self._subscription.handle)
        self._wait_set.wait(round(seconds * 1e9))

    def take(self) -> list[Any]:
        """The messages that are waiting, oldest first."""
        messages: list[Any] = []
        if subscription := self._subscription:
            while len(messages) < self._depth:
                taken = subscription.handle.take_message(subscription.msg_type, self._raw)
                if taken is None:
                    break
                messages.append(taken[0])
        return messages

    def close(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None

    def _subscribe(self, kind: str, reliable: bool, latched: bool) -> None:
        if (kind, reliable, latched) == self._terms:
            return
        self.close()
        self.kind, self._terms = kind, (kind, reliable, latched)
        self._subscription = self._node.create_subscription(
            message_class(kind),
            self._topic,
            lambda message: None,
            _qos(self._depth, reliable, latched),
            callback_group=self._group,
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            raw=self._raw,
        )
