# The demo. The nodes run in the folder that `robobss demo --prepare` fills, so paths are relative.

/**/acquisition:
  ros__parameters:
    file: scene/mix.wav
    # The robot drives off in mid-sentence at 5 s, turns left at 9 s, and stops at 14.5 s.
    motion_file: scene/motion.csv
    # The separation and evaluation nodes.
    wait_for_subscribers: 2

/**/separation:
  ros__parameters:
    method: auto
    array: scene/array.yaml
    noise_model: scene/noise.npz
    output_format: F32LE

/**/evaluation:
  ros__parameters:
    output: .
    # The launch ends with this node.
    at_end: exit
