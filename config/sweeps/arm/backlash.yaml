# Backlash and dead band. Play shows only where gravity reverses, so each joint in turn passes
# through its balance point, in a pose that keeps the others loaded.
format: 1
name: backlash
settings: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254}
segments:
  - kind: passes
    measure: dead_band
    joints: [shoulder_pan, wrist_roll, gripper]
    together: true
    speeds_rad_s: [0.12, 0.2, 0.3]
    amplitude_deg: 7
  - &passes
    kind: passes
    measure: [backlash, dead_band]
    joints: [elbow_flex]
    pose_deg: {shoulder_lift: -35, elbow_flex: -64, wrist_flex: 45}
    speeds_rad_s: [0.12, 0.2, 0.3]
    amplitude_deg: 9
    pass_s: 3
  - <<: *passes
    joints: [shoulder_lift]
    pose_deg: {shoulder_lift: -26, elbow_flex: -50, wrist_flex: 0}
  - <<: *passes
    joints: [wrist_flex]
    pose_deg: {shoulder_lift: -35, elbow_flex: -35, wrist_flex: -18}
