# A so_bench baseline. `limits` may be edited; the rest describes the runs it came from.
format: 1
runs: [bag]
detects:
- {kind: friction, joint: pendulum, size: 1.32, unit: ×}
- {kind: gain, joint: pendulum, size: 0.84, unit: ×}
- {kind: backlash, joint: pendulum, size: 1.21, unit: °}
- {kind: payload, size: 30.0, unit: g}
- {kind: supply, size: -0.66, unit: V}
- {kind: offset, joint: pendulum, size: 0.74, unit: °}
- {kind: shift, joint: pendulum, size: 0.76, unit: °}
limits:
  rig:
    start_supply_v: {min: 5.55, max: 9.25, marginal_min: 5.92, marginal_max: 8.88}
    tool_tip_mean_mm: {max: 3.919, marginal_max: 3.619}
    tool_tip_peak_mm: {max: 15.1, marginal_max: 13.9}
    supply_v: {min: 6.9, max: 7.9, marginal_min: 7.0, marginal_max: 7.8}
    late_percent: {max: 21.25, marginal_max: 17.25}
    late_peak_ms: {max: 561.2, marginal_max: 461.2}
    payload_change_g: {min: -14.62, max: 25.38, marginal_min: -10.62, marginal_max: 21.38}
  joints:
    pendulum:
      start_pose_deg: {min: -30.0, max: 30.0, marginal_min: -24.0, marginal_max: 24.0}
      start_temperature_c: {max: 51.0, marginal_max: 47.0}
      lost_percent: {max: 5.0, marginal_max: 4.0}
      error_mean_deg: {max: 2.079, marginal_max: 1.941}
      error_peak_deg: {max: 8.347, marginal_max: 7.721}
      current_rms_a: {max: 0.07471, marginal_max: 0.06871}
      current_peak_a: {max: 0.304, marginal_max: 0.264}
      temperature_rise_c: {max: 3.0, marginal_max: 2.4}
      voltage_sag_v: {max: 0.5, marginal_max: 0.42}
      friction_ratio: {min: 0.7618, max: 1.192, marginal_min: 0.8048, marginal_max: 1.149}
      gain_ratio: {min: 0.878, max: 1.117, marginal_min: 0.902, marginal_max: 1.094}
      backlash_change_deg: {min: -0.8901, max: 0.9099, marginal_min: -0.7101, marginal_max: 0.7299}
      unexplained_deg: {max: 0.1964, marginal_max: 0.1664}
      offset_deg: {max: 0.5379, marginal_max: 0.4379}
      shift_deg: {max: 0.5508, marginal_max: 0.4508}
typical:
  rig: {start_supply_v: 7.4, tool_tip_mean_mm: 2.419, tool_tip_peak_mm: 9.102, supply_v: 7.4, late_percent: 1.25,
    late_peak_ms: 61.25, payload_change_g: 5.381}
  pendulum: {start_pose_deg: 0.0, start_temperature_c: 31.0, lost_percent: 0.0, error_mean_deg: 1.386,
    error_peak_deg: 5.217, current_rms_a: 0.04471, current_peak_a: 0.104, temperature_rise_c: 0.0, voltage_sag_v: 0.1,
    friction_ratio: 0.9767, gain_ratio: 0.9977, backlash_change_deg: 0.009936, unexplained_deg: 0.0464,
    offset_deg: 0.03785, shift_deg: 0.05078}
conditions:
  source: virtual
  rig: pendulum
  rig_digests: [f208dec19b7d2c03]
  model: sts3215-7v4
  model_digest: c1da78a0e4a022b2
  sweep:
    format: 1
    name: sweep
    settings: {p: 16, acceleration: 254, max_acceleration: 254}
    segments:
    - kind: ramped_sine
      together: false
      pose_deg: {}
      gains:
      - {}
      repeat: 1
      duration_s: 4.0
      amplitude_deg: 30.0
      end_hz: 1.0
  rate_hz: 20.0
  settings:
    pendulum: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254, acceleration_multiplier: 1,
      goal_velocity: 0, torque_limit: 1000, dead_band: 1, startup_force: 16}
reference:
  law: firmware
  joints:
    pendulum: {armature: 0.020001851222202712, command_delay: 0.006257401227328112, release_delay: 0.0,
      read_delay: 0.0, backlash: 0.00797185469453815, max_velocity: 5.095754044445978, max_torque: 1000.0,
      kt: 1.2670156329591817, resistance: 2.8790936202780526, error_gain_ratio: 1.1225862038498435, supply_resistance: 0.0,
      coast_braking: 0.0, derivative_ratio: 1.0656234629547137, dead_band_ratio: 0.9872099893572345, startup_ratio: 0.8920786297179473,
      kp: 0.0, kv: 0.0, friction_base: 0.05695845467949469, friction_viscous: 0.03116119969274167, friction_stribeck: 0.001286004475421048,
      load_friction_motor: 0.05005332611849683, load_friction_external: 0.24653206869528474, load_friction_motor_stribeck: 0.003651467980816206,
      load_friction_external_stribeck: 0.14058111623678493, load_friction_motor_quad: 0.007594943296670792,
      load_friction_external_quad: 0.00340408727365082, dtheta_stribeck: 0.37533743660562996, alpha: 9.93094944677977}
  body:
    link_mass: {}
    gyration_m2: 0.0
    payload_kg: 0.0
    zero_rad: {pendulum: 0.0013096983578865739}
  ramp_rad_s2: {}
