# Friction against speed, through the vertical, where the load is least.
format: 1
name: friction
settings: {p: 16, i: 0, d: 0, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: hold, duration_s: 0.5}
  - {kind: passes, measure: friction, speeds_rad_s: [0.1, 0.5, 1, 2, 5], amplitude_deg: 80, pass_s: 1.2, repeat: 2}
