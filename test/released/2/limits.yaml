format: 1
marginal_percent: 10
rig:
  late_percent: 100
  tool_tip_mean_mm: 30
all_joints:
  current_peak_a: {max: 2.5, marginal_max: 2.0}
joints:
  elbow_flex: {error_peak_deg: 0.01}
