"""All four nodes on a simulated dialogue. `robobss demo` launches this."""

from launch.actions import DeclareLaunchArgument, ExecuteProcess, Shutdown
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare

from launch import LaunchDescription


def generate_launch_description():
    folder, params_file = LaunchConfiguration("folder"), LaunchConfiguration("params_file")
    default_file = PathJoinSubstitution([FindPackageShare("robobss_ros"), "config", "demo.yaml"])
    nodes = [
        Node(
            package="robobss_ros",
            executable=name,
            parameters=[params_file],
            cwd=[folder],
            output="screen",
            on_exit=Shutdown(),
        )
        for name in ("basis_manager", "evaluation", "separation", "acquisition")
    ]

    def after_preparing(event, context):
        return [Shutdown(reason="the scene could not be made")] if event.returncode else nodes

    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "folder", default_value="demo_output", description="For the scene and the results."
            ),
            DeclareLaunchArgument(
                "params_file", default_value=default_file, description="The parameter file."
            ),
            ExecuteProcess(
                name="prepare",
                cmd=["robobss", "demo", "--prepare", "--output", folder],
                output="screen",
                on_exit=after_preparing,
            ),
        ]
    )
