# Backlash and dead band. Play shows only where its load reverses, so the arm stands upright.
format: 1
name: backlash
settings: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254}
segments:
  - &passes
    kind: passes
    measure: [backlash, dead_band]
    joints: [shoulder_pan]
    speeds_rad_s: [0.1, 0.2, 0.3]
    amplitude_deg: 7
    pass_s: 2.5
  # These carry too little to show their play.
  - {<<: *passes, measure: dead_band, joints: [wrist_roll, gripper], together: true}
  - <<: *passes
    joints: [shoulder_lift, elbow_flex, wrist_flex]
    pose_deg: {shoulder_lift: -15, elbow_flex: -81, wrist_flex: 3}
