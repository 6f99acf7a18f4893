"""`robobss-node NAME --ros-args ...` runs one node. `ros2 run robobss_ros NAME` calls it.

`robobss-node separation --with-acquisition` runs those two in one process.
"""

import os
import pkgutil
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

NODES = {
    "acquisition": "acquisition:Acquisition",
    "separation": "separation:Separation",
    "basis_manager": "basis_manager:BasisManager",
    "evaluation": "evaluation:Evaluation",
}
_LAST_WORDS = 0.5  # s; what DDS has not delivered when a node is destroyed is lost


def main() -> int:
    """Run the node that the first argument names."""
    if len(sys.argv) < 2 or sys.argv[1] not in NODES:
        print(f"usage: robobss-node {{{','.join(NODES)}}} [--ros-args ...]", file=sys.stderr)
        return 2
    # The matrices are small: BLAS threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if sys.argv[1:3] == ["separation", "--with-acquisition"]:
        return run(_capture_and_separation)
    return run(lambda: [_class_of(sys.argv[1])()])


def _class_of(name: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{NODES[name]}")


def _capture_and_separation() -> list[Any]:
    acquisition = _class_of("acquisition")()
    return [acquisition, _class_of("separation")(acquisition.microphones)]


def run(create: Callable[[], list[Any]]) -> int:
    """Spin the nodes that `create` returns, until a signal comes or one of them is done.

    They are closed in their order, and the last one does the spinning.

    rclpy's own handler ends the context at once, and a node could then neither finish its block
    nor publish what it still holds. So signals are blocked, and a thread waits for them.
    """
    hung_up = () if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]  # nohup
    stop_signals = {signal.SIGINT, signal.SIGTERM, *hung_up}
    signal.pthread_sigmask(signal.SIG_BLOCK, stop_signals)
    try:
        import rclpy
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.signals import SignalHandlerOptions
    except ImportError as error:
        print(f"robobss-node: {error}. Source ROS 2, or see docs/install.md.", file=sys.stderr)
        return 1
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        print(f"robobss-node: check the arguments and parameter files: {error}", file=sys.stderr)
        return 1
    executor = SingleThreadedExecutor()
    nodes = create()
    for node in nodes:
        executor.add_node(node)

    def stop_on_signal() -> None:
        signal.sigwait(stop_signals)
        nodes[0].stop()

    threading.Thread(target=stop_on_signal, daemon=True).start()
    try:
        for node in reversed(nodes):  # whoever listens is ready first
            node.try_start()
        while not any(node.stopping.is_set() for node in nodes):
            nodes[-1].spin_once(executor)
    finally:
        for node in nodes:
            node.stop()
            node.close()
        time.sleep(_LAST_WORDS)
        for node in nodes:
            node.destroy_node()
        rclpy.shutdown()
    return 0
