format: 1
settings: {p: 16, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: ramped_sine, amplitude_deg: 30, end_hz: 1, duration_s: 4}
