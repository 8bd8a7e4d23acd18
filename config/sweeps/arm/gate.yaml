# Every joint, slow and fast, in both directions, under LeRobot's settings.
#
# To write your own sweep, copy this file and give it as --sweep. `so-bench sweep --dry-run` checks
# it without moving anything. Each segment is an offset from a pose, and starts and ends at zero.
# Any segment may also have:
#   joints: [elbow_flex]          # which joints move; by default all
#   together: true                # all at once; by default one after another
#   pose_deg: {elbow_flex: -20}   # the pose to move around; by default the ready pose
#   gains: [{p: 8}, {p: 24}]      # play it once with each of these settings
#   repeat: 2
#   measure: step                 # read a measurement from it, as step.yaml does
format: 1
name: gate
# Register values for the whole sweep. The servos get their own back afterwards.
settings: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: hold, duration_s: 0.5}
  - {kind: steps, together: true, levels_deg: [10, 0, -10], dwell_s: 0.5}
  - {kind: raise_lower, together: true, amplitude_deg: 18, speed_deg_s: 12}
  - {kind: raise_lower, together: true, amplitude_deg: -18, speed_deg_s: 12}
  - {kind: multisine, together: true, amplitude_deg: 25, frequencies_hz: [0.2, 0.5, 1.1, 2.3], duration_s: 6}
  # Gravity holds a loaded joint to one side of its backlash. Upright, each one crosses it.
  - kind: ripple
    together: true
    pose_deg: &upright {shoulder_lift: -15, elbow_flex: -72, wrist_flex: 0}
    amplitude_deg: 6
    ripple_deg: 3
    ripple_hz: 1.5
    duration_s: 4
  - kind: steps
    joints: [shoulder_lift, elbow_flex, wrist_flex]
    pose_deg: *upright
    levels_deg: [8, -8]
    dwell_s: 0.5
  # Reaching out doubles the load on the shoulder and shows a payload.
  - kind: ripple
    joints: [shoulder_lift, elbow_flex, wrist_flex]
    together: true
    pose_deg: {shoulder_lift: 0, elbow_flex: -20, wrist_flex: 10}
    amplitude_deg: 8
    ripple_deg: 2
    ripple_hz: 1.5
    duration_s: 4
