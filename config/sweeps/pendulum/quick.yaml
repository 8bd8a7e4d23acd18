# A first look. The settings are those BAM's fits assume: P alone, and the fastest ramp.
format: 1
name: quick
settings: {p: 16, i: 0, d: 0, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: steps, levels_deg: [20, -20], dwell_s: 0.6}
  - {kind: ramped_sine, amplitude_deg: 40, end_hz: 0.8, duration_s: 4}
  - {kind: lift_and_drop, amplitude_deg: 60, duration_s: 1.2, drop_s: 1}
