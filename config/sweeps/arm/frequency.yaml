# Frequency response: a chirp of 4° on each joint, as fast as the speed limit allows.
format: 1
name: frequency
settings: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: hold, duration_s: 0.5}
  - {kind: chirp, measure: frequency, amplitude_deg: 4, start_hz: 0.4, end_hz: 6.5, duration_s: 9.5}
