format: 1
marginal_percent: 10
rig:
  supply_v: {min: 7.0, max: 7.8}
all_joints:
  current_peak_a: {max: 2.0, marginal_max: 1.5}
joints:
  pendulum: {error_peak_deg: 0.01}
arrivals:
  - {name: hanging, at_s: 4, datum_mm: [0, 0, -100], within_mm: 30}
