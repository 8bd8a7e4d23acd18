# Step response: eight steps of 10° on each joint.
format: 1
name: step
settings: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: hold, duration_s: 0.5}
  - {kind: steps, measure: step, levels_deg: [10, 0, -10], dwell_s: 0.8, repeat: 2}
