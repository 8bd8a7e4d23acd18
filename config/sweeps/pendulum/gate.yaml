# Slow and fast, in both directions, powered and falling.
format: 1
name: gate
settings: {p: 16, i: 0, d: 0, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: hold, duration_s: 1}
  - {kind: steps, levels_deg: [10, 0, -10, 30, -30], dwell_s: 0.8}
  - {kind: raise_lower, amplitude_deg: 80, speed_deg_s: 20}
  - {kind: raise_lower, amplitude_deg: -80, speed_deg_s: 20}
  - {kind: ramped_sine, amplitude_deg: 45, end_hz: 0.7, duration_s: 8}
  - {kind: chirp, amplitude_deg: 6, start_hz: 0.3, end_hz: 4, duration_s: 8}
  - {kind: ripple, amplitude_deg: 60, ripple_deg: 4, ripple_hz: 1.5, duration_s: 8}
  - {kind: lift_and_drop, amplitude_deg: 80, duration_s: 2, drop_s: 2}
