import os
import subprocess
import sys
from importlib.metadata import version

START = "import rclpy; rclpy.init(); rclpy.create_node('probe')"


def test_the_profile_for_this_fast_dds_parses_and_the_other_does_not(ros, tmp_path):
    files = ["lossy_network.xml", "lossy_network_kilted.xml"]
    variable = "FASTRTPS_DEFAULT_PROFILES_FILE"
    if int(version("rclpy").split(".")[0]) >= 9:
        files, variable = files[::-1], "FASTDDS_DEFAULT_PROFILES_FILE"
    alone = os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "OFF", "ROS_LOG_DIR": str(tmp_path)}
    for file, parses in zip(files, (True, False), strict=True):
        env = alone | {variable: str(ros.ROOT / "config" / file)}
        done = subprocess.run(
            [sys.executable, "-c", START], env=env, capture_output=True, text=True, check=True
        )
        assert ("XMLPARSER" not in done.stdout + done.stderr) == parses
