# Run it with the jaw empty to measure its span. Run it with a rigid object fixed between the jaws
# to measure the angle of contact and the highest force.
format: 1
name: gripper
settings: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: hold, duration_s: 0.5}
  - {kind: grip, repeat: 2}
