# Reflected inertia: hard acceleration, but under the servo's own ramp.
format: 1
name: inertia
settings: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: hold, duration_s: 0.5}
  - {kind: chirp, measure: inertia, amplitude_deg: 11, start_hz: 1, end_hz: 2.2, duration_s: 6}
