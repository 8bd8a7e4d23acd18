# Finds a slipped horn, which the encoder cannot see, by touching something fixed: a datum.
#
# Clamp a rigid post so that shoulder_pan meets it between 50° and 60°, where the other shipped
# sweeps do not go. If touch_deg changes between runs, the horn has slipped by that much.
#
# For another joint, copy this file:
# - pose_deg must be at least 3° short of the datum, and further than any slip that you expect. The
#   move there has full torque, and nothing checks it against your datum.
# - amplitude_deg is signed, and must reach at least 5° beyond the datum. The joint presses with at
#   most torque_limit, by default 150 (15 %).
# - Goals stay inside the calibrated limits. To touch an end stop, put a spacer of 5° or more on it.
# - A pendulum needs zero_count in its rig file, or it swings into the datum to find its zero.
format: 1
name: touch
settings: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: touch, joints: [shoulder_pan], pose_deg: {shoulder_pan: 45}, amplitude_deg: 20, repeat: 3}
