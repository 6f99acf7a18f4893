# The graph on a robot. Copy this file, edit it, and pass it as params_file:=FILE.
# `robobss separate --params-file FILE` reads it too. docs/reference.md lists every parameter.

/**:
  ros__parameters:
    # A preset or a geometry file. A preset also names its device, rate and channel map.
    array: respeaker_usb
    # The TF frame of the array. Directions are published in it.
    frame_id: microphones

/**/acquisition:
  ros__parameters:
    # A part of a name from `robobss devices`. Empty takes the array's own device.
    device: ""
    # Seconds in each message. Longer blocks take less CPU and add delay.
    block_duration: 0.016

/**/separation:
  ros__parameters:
    method: auto
    # Fixed directions in degrees, such as "45,135". Empty finds and follows the talkers.
    directions: ""
    # A model of the robot's own noise, from `robobss train`. Empty takes the latest trained live.
    noise_model: ""
    # Twist, TwistStamped, Odometry, Imu, JointState or a String label; types are discovered.
    motion_topics: [cmd_vel, odom, joint_states]
    # Bring each talker to a steady level for the recogniser.
    automatic_gain: false
    # Audio that the robot plays, to cancel it; or a Bool that is true while the robot speaks.
    loudspeaker_topic: ""
    speaking_topic: ""

/**/basis_manager:
  ros__parameters:
    # Live training saves each model here under a new name. The latest is used at the next launch.
    model_folder: ~/.ros/robobss_ros
