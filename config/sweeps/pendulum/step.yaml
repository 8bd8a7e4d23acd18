# Step response: twelve steps of 10°.
format: 1
name: step
settings: {p: 16, i: 0, d: 0, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: hold, duration_s: 0.5}
  - {kind: steps, measure: step, levels_deg: [10, 0, -10], dwell_s: 1, repeat: 3}
