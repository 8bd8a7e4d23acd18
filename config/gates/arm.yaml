# The limits of a gate that has no limits file or baseline. They catch only gross faults. The limits
# on start_*, lost_percent and late_percent also apply to every other gate, unless it sets its own.
#
# Copy this file for `so-bench gate --limits`. A bare number is a maximum. A value within the last
# 20 % of the way to a limit passes but is flagged; marginal_min and marginal_max move that mark.
format: 1
rig:  # signals of the whole rig
  start_supply_v: {min: 4.5, marginal_min: 4.7}
  late_percent: 20  # of the ticks
  tool_tip_mean_mm: 20  # the tool tip's distance from the shadow's
all_joints:  # each joint is held to these
  start_temperature_c: 55
  lost_percent: 5  # of the servo's replies
  error_mean_deg: 2  # the joint's distance from the shadow's
  error_peak_deg: 10
  current_peak_a: 2.5
  temperature_rise_c: 10
  voltage_sag_v: 1.5
joints:  # a joint's own limit replaces the one in all_joints
  shoulder_lift: {start_pose_deg: {min: -30, max: 30}}  # from the folded pose
  elbow_flex: {start_pose_deg: {min: -30, max: 30}}
