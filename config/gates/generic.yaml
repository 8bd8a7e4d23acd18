# For a gate with no limits or baseline of its own. These catch only gross faults.
# Those on the start, on loss and on lateness hold for every gate that does not set its own.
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
