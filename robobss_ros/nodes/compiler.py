"""Compile the kernels in a process of their own, so that a node answers in the meantime."""

import subprocess
import sys

from rclpy.node import Node

from robobss_ros.nodes.base import Waiting
from robobss_ros.pipeline.warmup import kernels_cached

_COMPILE = "from robobss_ros.pipeline.warmup import compile_kernels; compile_kernels()"
_COMPILING = (
    "Compiling the kernels before accepting audio. This happens once, and takes a minute or more; "
    "`robobss warmup` does it ahead of time."
)


class Compiler:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._process: subprocess.Popen[bytes] | None = None

    def require_kernels(self) -> None:
        """Raise `Waiting` until they are compiled."""
        if self._process is None and not kernels_cached():
            self._node.get_logger().info(_COMPILING)
            self._process = subprocess.Popen([sys.executable, "-c", _COMPILE])
        if self._process and self._process.poll() is None:
            raise Waiting("Still compiling the kernels.")

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
