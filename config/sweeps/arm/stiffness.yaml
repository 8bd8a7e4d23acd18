# Stiffness, with the arm's own weight as the load: each joint goes from upright towards level.
format: 1
name: stiffness
settings: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254}
segments:
  - &passes
    kind: passes
    measure: stiffness
    joints: [shoulder_lift]
    pose_deg: {shoulder_lift: 10, elbow_flex: -70, wrist_flex: 0}
    speeds_rad_s: [0.17]
    amplitude_deg: 22
    pass_s: 10
  - <<: *passes
    joints: [elbow_flex]
    pose_deg: {shoulder_lift: -20, elbow_flex: -30, wrist_flex: 0}
    amplitude_deg: 30
  - <<: *passes
    joints: [wrist_flex]
    pose_deg: {shoulder_lift: -20, elbow_flex: -50, wrist_flex: 10}
    speeds_rad_s: [0.3]
    amplitude_deg: 55
