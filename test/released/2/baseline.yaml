# A so_bench baseline. `limits` may be edited; the rest describes the runs it came from.
format: 1
runs: [bag, second]
detects:
- {kind: friction, joint: shoulder_pan, size: 1.32, unit: ×}
- {kind: friction, joint: shoulder_lift, size: 1.29, unit: ×}
- {kind: friction, joint: elbow_flex, size: 1.3, unit: ×}
- {kind: friction, joint: wrist_flex, size: 1.29, unit: ×}
- {kind: friction, joint: wrist_roll, size: 1.33, unit: ×}
- {kind: friction, joint: gripper, size: 1.33, unit: ×}
- {kind: gain, joint: shoulder_pan, size: 0.84, unit: ×}
- {kind: gain, joint: shoulder_lift, size: 0.84, unit: ×}
- {kind: gain, joint: elbow_flex, size: 0.84, unit: ×}
- {kind: gain, joint: wrist_flex, size: 0.84, unit: ×}
- {kind: gain, joint: wrist_roll, size: 0.83, unit: ×}
- {kind: gain, joint: gripper, size: 0.83, unit: ×}
- {kind: backlash, joint: shoulder_pan, size: 1.21, unit: °}
- {kind: backlash, joint: shoulder_lift, size: 1.19, unit: °}
- {kind: backlash, joint: elbow_flex, unit: °}
- {kind: backlash, joint: wrist_flex, unit: °}
- {kind: backlash, joint: wrist_roll, size: 1.19, unit: °}
- {kind: backlash, joint: gripper, unit: °}
- {kind: payload, size: 26.0, unit: g}
- {kind: supply, size: -0.66, unit: V}
- {kind: offset, joint: shoulder_pan, size: 0.73, unit: °}
- {kind: offset, joint: shoulder_lift, size: 0.75, unit: °}
- {kind: offset, joint: elbow_flex, size: 0.77, unit: °}
- {kind: offset, joint: wrist_flex, size: 0.74, unit: °}
- {kind: offset, joint: wrist_roll, size: 0.7, unit: °}
- {kind: offset, joint: gripper, size: 0.69, unit: °}
- {kind: shift, joint: shoulder_pan, size: 0.71, unit: °}
- {kind: shift, joint: shoulder_lift, size: 0.75, unit: °}
- {kind: shift, joint: elbow_flex, size: 0.75, unit: °}
- {kind: shift, joint: wrist_flex, size: 0.74, unit: °}
- {kind: shift, joint: wrist_roll, size: 0.68, unit: °}
- {kind: shift, joint: gripper, size: 0.68, unit: °}
limits:
  rig:
    start_supply_v: {min: 5.55, max: 9.25, marginal_min: 5.92, marginal_max: 8.88}
    tool_tip_mean_mm: {max: 9.941, marginal_max: 9.278}
    tool_tip_peak_mm: {max: 72.47, marginal_max: 67.03}
    supply_v: {min: 6.9, max: 7.9, marginal_min: 7.0, marginal_max: 7.8}
    late_percent: {max: 20.34, marginal_max: 16.34}
    late_peak_ms: {max: 519.6, marginal_max: 419.6}
    payload_change_g: {min: -20.55, max: 19.45, marginal_min: -16.55, marginal_max: 15.45}
  joints:
    shoulder_pan:
      start_pose_deg: {min: -30.0, max: 30.0, marginal_min: -24.0, marginal_max: 24.0}
      start_temperature_c: {max: 51.0, marginal_max: 47.0}
      lost_percent: {max: 5.0, marginal_max: 4.0}
      error_mean_deg: {max: 0.7683, marginal_max: 0.7171}
      error_peak_deg: {max: 6.058, marginal_max: 5.603}
      current_rms_a: {max: 0.06664, marginal_max: 0.06064}
      current_peak_a: {max: 0.4113, marginal_max: 0.3713}
      temperature_rise_c: {max: 3.0, marginal_max: 2.4}
      voltage_sag_v: {max: 0.55, marginal_max: 0.47}
      friction_ratio: {min: 0.7531, max: 1.178, marginal_min: 0.7956, marginal_max: 1.135}
      gain_ratio: {min: 0.8736, max: 1.112, marginal_min: 0.8974, marginal_max: 1.088}
      backlash_change_deg: {min: -0.9306, max: 0.8694, marginal_min: -0.7506, marginal_max: 0.6894}
      unexplained_deg: {max: 0.1942, marginal_max: 0.1642}
      offset_deg: {max: 0.5339, marginal_max: 0.4339}
      shift_deg: {max: 0.5248, marginal_max: 0.4248}
    shoulder_lift:
      start_pose_deg: {min: -30.36, max: 29.64, marginal_min: -24.36, marginal_max: 23.64}
      start_temperature_c: {max: 51.0, marginal_max: 47.0}
      lost_percent: {max: 5.0, marginal_max: 4.0}
      error_mean_deg: {max: 0.8009, marginal_max: 0.7475}
      error_peak_deg: {max: 5.047, marginal_max: 4.668}
      current_rms_a: {max: 0.1239, marginal_max: 0.1156}
      current_peak_a: {max: 0.728, marginal_max: 0.6734}
      temperature_rise_c: {max: 3.0, marginal_max: 2.4}
      voltage_sag_v: {max: 0.5, marginal_max: 0.42}
      friction_ratio: {min: 0.777, max: 1.215, marginal_min: 0.8209, marginal_max: 1.172}
      gain_ratio: {min: 0.878, max: 1.117, marginal_min: 0.9019, marginal_max: 1.093}
      backlash_change_deg: {min: -0.8916, max: 0.9084, marginal_min: -0.7116, marginal_max: 0.7284}
      unexplained_deg: {max: 0.2037, marginal_max: 0.1737}
      offset_deg: {max: 0.5468, marginal_max: 0.4468}
      shift_deg: {max: 0.5463, marginal_max: 0.4463}
    elbow_flex:
      start_pose_deg: {min: -28.97, max: 31.03, marginal_min: -22.97, marginal_max: 25.03}
      start_temperature_c: {max: 51.0, marginal_max: 47.0}
      lost_percent: {max: 5.0, marginal_max: 4.0}
      error_mean_deg: {max: 1.282, marginal_max: 1.196}
      error_peak_deg: {max: 7.16, marginal_max: 6.623}
      current_rms_a: {max: 0.1749, marginal_max: 0.1632}
      current_peak_a: {max: 0.832, marginal_max: 0.7696}
      temperature_rise_c: {max: 4.0, marginal_max: 3.4}
      voltage_sag_v: {max: 0.6, marginal_max: 0.52}
      friction_ratio: {min: 0.7759, max: 1.214, marginal_min: 0.8196, marginal_max: 1.17}
      gain_ratio: {min: 0.8787, max: 1.118, marginal_min: 0.9027, marginal_max: 1.094}
      backlash_change_deg: {min: -0.9, max: 0.9, marginal_min: -0.72, marginal_max: 0.72}
      unexplained_deg: {max: 0.2292, marginal_max: 0.1992}
      offset_deg: {max: 0.5527, marginal_max: 0.4527}
      shift_deg: {max: 0.544, marginal_max: 0.444}
    wrist_flex:
      start_pose_deg: {min: -24.36, max: 35.64, marginal_min: -18.36, marginal_max: 29.64}
      start_temperature_c: {max: 51.0, marginal_max: 47.0}
      lost_percent: {max: 5.0, marginal_max: 4.0}
      error_mean_deg: {max: 0.7123, marginal_max: 0.6648}
      error_peak_deg: {max: 5.734, marginal_max: 5.304}
      current_rms_a: {max: 0.07294, marginal_max: 0.06694}
      current_peak_a: {max: 0.4698, marginal_max: 0.4298}
      temperature_rise_c: {max: 3.0, marginal_max: 2.4}
      voltage_sag_v: {max: 0.5, marginal_max: 0.42}
      friction_ratio: {min: 0.7621, max: 1.192, marginal_min: 0.8051, marginal_max: 1.149}
      gain_ratio: {min: 0.8736, max: 1.112, marginal_min: 0.8975, marginal_max: 1.088}
      backlash_change_deg: {min: -0.9, max: 0.9, marginal_min: -0.72, marginal_max: 0.72}
      unexplained_deg: {max: 0.212, marginal_max: 0.182}
      offset_deg: {max: 0.5404, marginal_max: 0.4404}
      shift_deg: {max: 0.5397, marginal_max: 0.4397}
    wrist_roll:
      start_temperature_c: {max: 51.0, marginal_max: 47.0}
      lost_percent: {max: 5.0, marginal_max: 4.0}
      error_mean_deg: {max: 0.6471, marginal_max: 0.604}
      error_peak_deg: {max: 6.766, marginal_max: 6.259}
      current_rms_a: {max: 0.05884, marginal_max: 0.05284}
      current_peak_a: {max: 0.3625, marginal_max: 0.3225}
      temperature_rise_c: {max: 3.0, marginal_max: 2.4}
      voltage_sag_v: {max: 0.6, marginal_max: 0.52}
      friction_ratio: {min: 0.7646, max: 1.196, marginal_min: 0.8077, marginal_max: 1.153}
      gain_ratio: {min: 0.8764, max: 1.115, marginal_min: 0.9003, marginal_max: 1.091}
      backlash_change_deg: {min: -0.899, max: 0.901, marginal_min: -0.719, marginal_max: 0.721}
      unexplained_deg: {max: 0.1983, marginal_max: 0.1683}
      offset_deg: {max: 0.5223, marginal_max: 0.4223}
      shift_deg: {max: 0.5095, marginal_max: 0.4095}
    gripper:
      start_temperature_c: {max: 51.0, marginal_max: 47.0}
      lost_percent: {max: 5.0, marginal_max: 4.0}
      error_mean_deg: {max: 0.594, marginal_max: 0.554}
      error_peak_deg: {max: 5.76, marginal_max: 5.328}
      current_rms_a: {max: 0.06015, marginal_max: 0.05415}
      current_peak_a: {max: 0.3722, marginal_max: 0.3323}
      temperature_rise_c: {max: 3.0, marginal_max: 2.4}
      voltage_sag_v: {max: 0.6, marginal_max: 0.52}
      friction_ratio: {min: 0.7441, max: 1.164, marginal_min: 0.7861, marginal_max: 1.122}
      gain_ratio: {min: 0.87, max: 1.107, marginal_min: 0.8937, marginal_max: 1.084}
      backlash_change_deg: {min: -0.9, max: 0.9, marginal_min: -0.72, marginal_max: 0.72}
      unexplained_deg: {max: 0.1987, marginal_max: 0.1687}
      offset_deg: {max: 0.5146, marginal_max: 0.4146}
      shift_deg: {max: 0.51, marginal_max: 0.41}
typical:
  rig: {start_supply_v: 7.4, tool_tip_mean_mm: 6.627, tool_tip_peak_mm: 45.29, supply_v: 7.4, late_percent: 0.3425,
    late_peak_ms: 19.61, payload_change_g: -0.5458}
  shoulder_pan: {start_pose_deg: 0.0, start_temperature_c: 31.0, lost_percent: 0.0, error_mean_deg: 0.5122,
    error_peak_deg: 3.786, current_rms_a: 0.03664, current_peak_a: 0.2112, temperature_rise_c: 0.0, voltage_sag_v: 0.15,
    friction_ratio: 0.9655, gain_ratio: 0.9927, backlash_change_deg: -0.03065, unexplained_deg: 0.04419,
    offset_deg: 0.03395, shift_deg: 0.02485}
  shoulder_lift: {start_pose_deg: -0.3594, start_temperature_c: 31.0, lost_percent: 0.0, error_mean_deg: 0.5339,
    error_peak_deg: 3.154, current_rms_a: 0.08257, current_peak_a: 0.455, temperature_rise_c: 0.0, voltage_sag_v: 0.1,
    friction_ratio: 0.9962, gain_ratio: 0.9977, backlash_change_deg: 0.00844, unexplained_deg: 0.05373,
    offset_deg: 0.04675, shift_deg: 0.04634}
  elbow_flex: {start_pose_deg: 1.031, start_temperature_c: 31.0, lost_percent: 0.0, error_mean_deg: 0.8546,
    error_peak_deg: 4.475, current_rms_a: 0.1166, current_peak_a: 0.52, temperature_rise_c: 1.0, voltage_sag_v: 0.2,
    friction_ratio: 0.9947, gain_ratio: 0.9986, backlash_change_deg: 8.691e-15, unexplained_deg: 0.07918,
    offset_deg: 0.05267, shift_deg: 0.04397}
  wrist_flex: {start_pose_deg: 5.645, start_temperature_c: 31.0, lost_percent: 0.0, error_mean_deg: 0.4749,
    error_peak_deg: 3.584, current_rms_a: 0.04294, current_peak_a: 0.2697, temperature_rise_c: 0.0, voltage_sag_v: 0.1,
    friction_ratio: 0.977, gain_ratio: 0.9928, backlash_change_deg: 2.419e-14, unexplained_deg: 0.062,
    offset_deg: 0.04037, shift_deg: 0.03966}
  wrist_roll: {start_temperature_c: 31.0, lost_percent: 0.0, error_mean_deg: 0.4314, error_peak_deg: 4.229,
    current_rms_a: 0.02884, current_peak_a: 0.1625, temperature_rise_c: 0.0, voltage_sag_v: 0.2, friction_ratio: 0.9802,
    gain_ratio: 0.9959, backlash_change_deg: 0.001036, unexplained_deg: 0.04835, offset_deg: 0.02226,
    shift_deg: 0.009488}
  gripper: {start_temperature_c: 31.0, lost_percent: 0.0, error_mean_deg: 0.394, error_peak_deg: 3.6,
    current_rms_a: 0.03015, current_peak_a: 0.1722, temperature_rise_c: 0.0, voltage_sag_v: 0.2, friction_ratio: 0.954,
    gain_ratio: 0.9886, backlash_change_deg: -1.04e-14, unexplained_deg: 0.04869, offset_deg: 0.01456,
    shift_deg: 0.009996}
conditions:
  source: virtual
  rig: so101
  rig_digests: [beede172f46c7b14]
  zero_counts: [2075.0, 2026.0, 2026.0, 2052.0, 2024.7444444444445, 2144.777826540166]
  model: sts3215-7v4
  model_digest: c1da78a0e4a022b2
  sweep:
    format: 1
    name: short
    settings: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254}
    segments:
    - kind: hold
      together: true
      pose_deg: {}
      gains:
      - {}
      repeat: 1
      duration_s: 0.3
    - kind: steps
      together: true
      pose_deg: {}
      gains:
      - {}
      repeat: 1
      levels_deg: [8.0, -8.0]
      dwell_s: 0.5
    - kind: multisine
      together: true
      pose_deg: {}
      gains:
      - {}
      repeat: 1
      duration_s: 4.0
      amplitude_deg: 20.0
      frequencies_hz: [0.3, 0.7, 1.3]
  rate_hz: 25.0
  settings:
    shoulder_pan: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254, acceleration_multiplier: 1,
      goal_velocity: 0, torque_limit: 1000, dead_band: 1, startup_force: 16}
    shoulder_lift: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254, acceleration_multiplier: 1,
      goal_velocity: 0, torque_limit: 1000, dead_band: 1, startup_force: 16}
    elbow_flex: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254, acceleration_multiplier: 1,
      goal_velocity: 0, torque_limit: 1000, dead_band: 1, startup_force: 16}
    wrist_flex: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254, acceleration_multiplier: 1,
      goal_velocity: 0, torque_limit: 1000, dead_band: 1, startup_force: 16}
    wrist_roll: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254, acceleration_multiplier: 1,
      goal_velocity: 0, torque_limit: 1000, dead_band: 1, startup_force: 16}
    gripper: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254, acceleration_multiplier: 1,
      goal_velocity: 0, torque_limit: 500, dead_band: 1, startup_force: 16}
reference:
  law: firmware
  joints:
    shoulder_pan: {armature: 0.021030508765777434, command_delay: 0.007638872991392711, release_delay: 0.0,
      read_delay: 0.0, backlash: 0.008614481084970668, max_velocity: 5.095754044445978, max_torque: 1000.0,
      kt: 1.3030499993265994, resistance: 2.9411504023768016, error_gain_ratio: 1.128544132775415, supply_resistance: 0.0,
      coast_braking: 0.0, derivative_ratio: 1.039777857534114, dead_band_ratio: 1.0739563724173746, startup_ratio: 1.1067307325647786,
      kp: 0.0, kv: 0.0, friction_base: 0.05804935343804939, friction_viscous: 0.024583915496569554, friction_stribeck: 0.003765266333254734,
      load_friction_motor: 0.05629628220230287, load_friction_external: 0.24276927037261, load_friction_motor_stribeck: 0.0,
      load_friction_external_stribeck: 0.14219843595521656, load_friction_motor_quad: 0.007594943296670792,
      load_friction_external_quad: 0.00340408727365082, dtheta_stribeck: 0.3700117706359366, alpha: 9.93094944677977}
    shoulder_lift: {armature: 0.022470395812281867, command_delay: 0.00609758987366601, release_delay: 0.0,
      read_delay: 0.0, backlash: 0.009012522862539021, max_velocity: 5.095754044445977, max_torque: 1000.0,
      kt: 1.261131756076119, resistance: 2.6893495630317275, error_gain_ratio: 1.208593264016637, supply_resistance: 0.0,
      coast_braking: 0.0, derivative_ratio: 0.9174137828465364, dead_band_ratio: 1.0118502709806547, startup_ratio: 1.0613910575720713,
      kp: 0.0, kv: 0.0, friction_base: 0.050717285925626424, friction_viscous: 0.02111307468578403, friction_stribeck: 0.001928174547879854,
      load_friction_motor: 0.029156634253241984, load_friction_external: 0.2314802782279635, load_friction_motor_stribeck: 0.0,
      load_friction_external_stribeck: 0.11567718096377094, load_friction_motor_quad: 0.007594943296670792,
      load_friction_external_quad: 0.00340408727365082, dtheta_stribeck: 0.36298430452518027, alpha: 9.93094944677977}
    elbow_flex: {armature: 0.01957062933109604, command_delay: 0.007961786607037198, release_delay: 0.0,
      read_delay: 0.0, backlash: 0.008999999999999906, max_velocity: 5.095754044445978, max_torque: 1000.0,
      kt: 1.264492116985196, resistance: 2.8383547442187917, error_gain_ratio: 1.092701622128485, supply_resistance: 0.0,
      coast_braking: 0.0, derivative_ratio: 0.9466238139607075, dead_band_ratio: 1.0006074136404106, startup_ratio: 0.8763762579991178,
      kp: 0.0, kv: 0.0, friction_base: 0.08399421921968478, friction_viscous: 0.03296368543903157, friction_stribeck: 0.0027079261551272178,
      load_friction_motor: 0.0, load_friction_external: 0.22947186521174406, load_friction_motor_stribeck: 0.0,
      load_friction_external_stribeck: 0.14740427151620855, load_friction_motor_quad: 0.007594943296670792,
      load_friction_external_quad: 0.00340408727365082, dtheta_stribeck: 0.3470321106676747, alpha: 9.93094944677977}
    wrist_flex: {armature: 0.021351257759641033, command_delay: 0.006617713743231644, release_delay: 0.0,
      read_delay: 0.0, backlash: 0.008999999999999588, max_velocity: 5.095754044445977, max_torque: 1000.0,
      kt: 1.2626467184522803, resistance: 2.7113668000535296, error_gain_ratio: 1.2226200172208437, supply_resistance: 0.0,
      coast_braking: 0.0, derivative_ratio: 1.0561551846990553, dead_band_ratio: 0.8039511468026912, startup_ratio: 1.085367316587828,
      kp: 0.0, kv: 0.0, friction_base: 0.04547422666720627, friction_viscous: 0.02236185753425828, friction_stribeck: 0.0019814761201320643,
      load_friction_motor: 0.049106975489909534, load_friction_external: 0.2292552256152745, load_friction_motor_stribeck: 0.0,
      load_friction_external_stribeck: 0.14846265645153547, load_friction_motor_quad: 0.007594943296670792,
      load_friction_external_quad: 0.00340408727365082, dtheta_stribeck: 0.3513749425708173, alpha: 9.93094944677977}
    wrist_roll: {armature: 0.02136972613828085, command_delay: 0.00627431693257401, release_delay: 0.0,
      read_delay: 0.0, backlash: 0.0074439875172537875, max_velocity: 5.095754044445979, max_torque: 1000.0,
      kt: 1.3386690592808448, resistance: 2.8970919537816835, error_gain_ratio: 1.1496249682227944, supply_resistance: 0.0,
      coast_braking: 0.0, derivative_ratio: 1.024515567593654, dead_band_ratio: 0.9620534599085431, startup_ratio: 0.88061943337196,
      kp: 0.0, kv: 0.0, friction_base: 0.03800273310862946, friction_viscous: 0.02909490993299624, friction_stribeck: 0.0062701455517919745,
      load_friction_motor: 0.05140156423719896, load_friction_external: 0.2467210706410835, load_friction_motor_stribeck: 0.014723464566798659,
      load_friction_external_stribeck: 0.1453631161488236, load_friction_motor_quad: 0.007594943296670792,
      load_friction_external_quad: 0.00340408727365082, dtheta_stribeck: 0.37652604206377205, alpha: 9.93094944677977}
    gripper: {armature: 0.02139166347735331, command_delay: 0.006084965679208397, release_delay: 0.0,
      read_delay: 0.0, backlash: 0.008999999999999954, max_velocity: 5.095754044445979, max_torque: 1000.0,
      kt: 1.272766947519264, resistance: 2.696533395787386, error_gain_ratio: 1.2046516458119019, supply_resistance: 0.0,
      coast_braking: 0.0, derivative_ratio: 1.0310267193889937, dead_band_ratio: 0.9147303534637939, startup_ratio: 1.01031046784147,
      kp: 0.0, kv: 0.0, friction_base: 0.047443831818574735, friction_viscous: 0.029902802263194618, friction_stribeck: 0.0007120665574445165,
      load_friction_motor: 0.08542705459671504, load_friction_external: 0.24367917783564466, load_friction_motor_stribeck: 0.0015326319379346592,
      load_friction_external_stribeck: 0.142070736536791, load_friction_motor_quad: 0.007594943296670792,
      load_friction_external_quad: 0.00340408727365082, dtheta_stribeck: 0.3711128108128923, alpha: 9.93094944677977}
  body:
    link_mass: {upper_arm: 0.9977443968441394, lower_arm: 1.0011736773677535, wrist: 0.9972486630662434,
      gripper: 0.9964275025060008}
    gyration_m2: 0.0
    payload_kg: 0.00024593570038262003
    zero_rad: {shoulder_lift: -0.0010382264625600306, elbow_flex: 0.006637298540561227, wrist_flex: 0.0017032519630415343}
  ramp_rad_s2: {}
