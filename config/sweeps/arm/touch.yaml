# Feels for a datum that stops shoulder_pan between 50° and 60°, clear of the other shipped sweeps.
format: 1
name: touch
settings: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: touch, joints: [shoulder_pan], pose_deg: {shoulder_pan: 45}, amplitude_deg: 20, repeat: 3}
