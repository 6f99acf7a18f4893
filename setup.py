"""Builds robobss_ros for pip and for colcon. Metadata and dependencies are in setup.cfg."""

from pathlib import Path

from setuptools import find_namespace_packages, setup

PACKAGE = "robobss_ros"
# scripts/install keeps the libraries here. The nodes need this Python, whichever runs colcon.
ROBOT_PYTHON = Path(".venv-robot/bin/python").absolute()


def files(folder, pattern):
    return sorted(str(path) for path in Path(folder).glob(pattern))


setup(
    name=PACKAGE,
    python_requires=">=3.10",  # colcon cannot read it from setup.cfg
    packages=find_namespace_packages(include=[PACKAGE, f"{PACKAGE}.*"], exclude=["*.__pycache__"]),
    package_data={"": ["*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        (f"share/{PACKAGE}/launch", files("launch", "*.launch.py")),
        (f"share/{PACKAGE}/config", files("config", "*")),
        # `ros2 run` and `ros2 launch` look in lib/, which is not on PATH. So the commands go to
        # bin/ as usual, and lib/ gets a one-line starter for each node.
        (f"lib/{PACKAGE}", files("resource/libexec", "*")),
    ],
    options={"build_scripts": {"executable": str(ROBOT_PYTHON)}} if ROBOT_PYTHON.exists() else {},
    entry_points={
        "console_scripts": [
            f"robobss = {PACKAGE}.cli.main:main",
            f"robobss-node = {PACKAGE}.nodes.main:main",
        ]
    },
)
