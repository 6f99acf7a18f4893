"""`robobss-node NAME --ros-args ...` runs one node. `ros2 run robobss_ros NAME` calls it."""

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
    return run(lambda: pkgutil.resolve_name(f"{__package__}.{NODES[sys.argv[1]]}")())


def run(create: Callable[[], Any]) -> int:
    """Spin the node that `create` returns, until a signal comes or the node is done.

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
    node = create()
    executor.add_node(node)

    def stop_on_signal() -> None:
        signal.sigwait(stop_signals)
        node.stop()

    threading.Thread(target=stop_on_signal, daemon=True).start()
    try:
        node.try_start()
        while not node.stopping.is_set():
            node.spin_once(executor)
    finally:
        node.stop()
        node.close()
        time.sleep(_LAST_WORDS)
        node.destroy_node()
        rclpy.shutdown()
    return 0
