"""Turns a wheeled robot to face whoever is speaking. It moves the robot: give it room.

It sends Twist or TwistStamped, whichever the robot takes on `cmd_vel`. The array's x axis must
point forward; otherwise set `mounting` on the separation node.
"""

import contextlib
import math
import signal

import rclpy
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped, Vector3
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

GAIN = 1.5  # rad/s for each radian to go
TOP_SPEED = 0.8  # rad/s
FACING = math.radians(8)
KINDS = {"geometry_msgs/msg/Twist": Twist, "geometry_msgs/msg/TwistStamped": TwistStamped}
LISTENERS = ("separation", "basis_manager")  # they take whichever type is published


class TurnToTalker(Node):
    def __init__(self):
        super().__init__("turn_to_talker")
        self.base = self.declare_parameter("base_frame", "base_link").value
        self.commands = None
        self.search = self.create_timer(0.5, self.find_robot)
        self.create_subscription(PoseStamped, "separated/active/direction", self.turn, 1)
        # Directions come ten times a second while someone speaks, and then stop coming.
        self.silence = self.create_timer(0.3, self.stand_still)

    def find_robot(self):
        for each in self.get_subscriptions_info_by_topic("cmd_vel"):
            if each.topic_type in KINDS and each.node_name not in LISTENERS:
                self.commands = self.create_publisher(KINDS[each.topic_type], "cmd_vel", 10)
                self.search.cancel()
                return
        self.get_logger().info("Waiting for a robot to subscribe to cmd_vel.", once=True)

    def turn(self, direction):
        azimuth = math.atan2(direction.pose.position.y, direction.pose.position.x)
        speed = max(-TOP_SPEED, min(GAIN * azimuth, TOP_SPEED))
        self.command(0.0 if abs(azimuth) < FACING else speed)
        self.silence.reset()

    def stand_still(self):
        self.command(0.0)
        self.silence.cancel()

    def command(self, speed):
        if self.commands is None:
            return
        message = Twist(angular=Vector3(z=speed))
        if self.commands.msg_type is TwistStamped:
            message = TwistStamped(twist=message)
            message.header.stamp = self.get_clock().now().to_msg()
            message.header.frame_id = self.base
        self.commands.publish(message)


if __name__ == "__main__":
    # With Python's own handler of Ctrl-C, the node can still tell the robot to stop.
    signal.signal(signal.SIGINT, signal.default_int_handler)  # also when started in the background
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = TurnToTalker()
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            rclpy.spin_once(node, timeout_sec=0.1)
    node.stand_still()
    if node.commands:
        node.commands.wait_for_all_acked(Duration(seconds=1))
