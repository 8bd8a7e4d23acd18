format: 1
name: short
settings: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: hold, duration_s: 0.3}
  - {kind: steps, together: true, levels_deg: [8, -8], dwell_s: 0.5}
  - {kind: multisine, together: true, amplitude_deg: 20, frequencies_hz: [0.3, 0.7, 1.3], duration_s: 4}
