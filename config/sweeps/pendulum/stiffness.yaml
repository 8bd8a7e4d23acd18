# Stiffness, with the pendulum's weight as the load.
format: 1
name: stiffness
settings: {p: 16, i: 0, d: 0, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: hold, duration_s: 0.5}
  - {kind: passes, measure: stiffness, speeds_rad_s: [0.2], amplitude_deg: 70, pass_s: 15}
