# Frequency response: a chirp of 4°.
format: 1
name: frequency
settings: {p: 16, i: 0, d: 0, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: hold, duration_s: 0.5}
  - {kind: chirp, measure: frequency, amplitude_deg: 4, start_hz: 0.2, end_hz: 8, duration_s: 30}
