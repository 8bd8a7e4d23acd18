# The jaw's span if it is empty; contact and the force ceiling if it closes on something.
format: 1
name: gripper
settings: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: hold, duration_s: 0.5}
  - {kind: grip, repeat: 2}
