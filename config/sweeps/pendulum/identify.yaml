# Data for fitting a model: every motion, over three gains.
format: 1
name: identify
settings: {i: 0, d: 0, p: 16, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: hold, duration_s: 1}
  - {kind: steps, levels_deg: [3, 0, -3, 15, 40, 0, -40], dwell_s: 0.8, gains: &gains [{p: 8}, {p: 16}, {p: 32}]}
  - {kind: raise_lower, amplitude_deg: 85, speed_deg_s: 20, gains: *gains}
  - {kind: raise_lower, amplitude_deg: -85, speed_deg_s: 10}
  - {kind: ramped_sine, amplitude_deg: 50, end_hz: 0.7, duration_s: 8, gains: *gains}
  - {kind: chirp, amplitude_deg: 6, start_hz: 0.3, end_hz: 4, duration_s: 8, gains: *gains}
  - {kind: ripple, amplitude_deg: 70, ripple_deg: 5, ripple_hz: 1.5, duration_s: 8, gains: *gains}
  - {kind: multisine, amplitude_deg: 70, frequencies_hz: [0.15, 0.4, 0.9, 2.1], duration_s: 12, gains: [{d: 0}, {d: 32}]}
  - {kind: lift_and_drop, amplitude_deg: 85, duration_s: 2, drop_s: 2}
  - {kind: lift_and_drop, amplitude_deg: -50, duration_s: 2, drop_s: 2}
