# Backlash and dead band: slow passes through the vertical, where the load reverses.
format: 1
name: backlash
settings: {p: 16, i: 0, d: 0, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: hold, duration_s: 0.5}
  - {kind: passes, measure: [backlash, dead_band], speeds_rad_s: [0.12, 0.2, 0.3], amplitude_deg: 9, pass_s: 3, repeat: 2}
