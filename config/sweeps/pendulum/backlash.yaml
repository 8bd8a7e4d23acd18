# Backlash and dead band: slow passes through the vertical, where the load reverses.
format: 1
name: backlash
settings: {p: 16, i: 0, d: 0, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: hold, duration_s: 0.5}
  - {kind: passes, measure: [backlash, dead_band], speeds_rad_s: [0.1, 0.2, 0.3], amplitude_deg: 7, pass_s: 2.5, repeat: 3}
