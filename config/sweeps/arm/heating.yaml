# Heating under a hold, reaching out. The sensor has steps of 1 °C, so the hold is as long as fits
# in the 60 s that a gate allows.
format: 1
name: heating
settings: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254}
segments:
  - kind: hold
    measure: heating
    joints: [shoulder_lift, elbow_flex, wrist_flex]
    pose_deg: {shoulder_lift: 10, elbow_flex: -25, wrist_flex: 10}
    duration_s: 55
