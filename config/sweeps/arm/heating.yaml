# Heating under a hold, reaching out. The register counts whole degrees, so it takes all the time there is.
format: 1
name: heating
settings: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254}
segments:
  - kind: hold
    measure: heating
    joints: [shoulder_lift, elbow_flex, wrist_flex]
    pose_deg: {shoulder_lift: 10, elbow_flex: -25, wrist_flex: 10}
    duration_s: 55
