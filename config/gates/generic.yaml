# The limits of a gate that has no limits file or baseline. They catch only gross faults. The limits
# on start_*, lost_percent and late_percent also apply to every other gate, unless it sets its own.
# arm.yaml explains the keys.
format: 1
rig:
  start_supply_v: {min: 4.5, marginal_min: 4.7}
  late_percent: 20
  tool_tip_mean_mm: 20
all_joints:
  start_temperature_c: 55
  lost_percent: 5
  error_mean_deg: 2
  error_peak_deg: 10
  current_peak_a: 2.5
  temperature_rise_c: 10
  voltage_sag_v: 1.5
