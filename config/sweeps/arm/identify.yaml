# Data for fitting a model: every motion, over three gains and three loads.
format: 1
name: identify
settings: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: hold, duration_s: 1}
  - {kind: steps, levels_deg: [3, 0, -3, 12, -12], dwell_s: 0.5}
  - {kind: chirp, amplitude_deg: 4, start_hz: 0.3, end_hz: 4, duration_s: 6}
  - {kind: ramped_sine, amplitude_deg: 20, end_hz: 1.1, duration_s: 6}
  - {kind: raise_lower, together: true, amplitude_deg: 18, speed_deg_s: 5}
  - {kind: raise_lower, together: true, amplitude_deg: -18, speed_deg_s: 5}
  - kind: multisine
    together: true
    amplitude_deg: 25
    frequencies_hz: [0.15, 0.4, 0.9, 2.1]
    duration_s: 12
    gains: [{p: 12}, {p: 16, d: 0}, {p: 24}]
  - kind: ripple
    together: true
    pose_deg: {shoulder_lift: 0, elbow_flex: -20, wrist_flex: 10}
    amplitude_deg: 12
    ripple_deg: 2
    ripple_hz: 1.5
    duration_s: 10
  # The forearm and the hand pass through upright, where gravity lets go and their play shows.
  - kind: ripple
    together: true
    pose_deg: {shoulder_lift: -22, elbow_flex: -55, wrist_flex: -10}
    amplitude_deg: 15
    ripple_deg: 2
    ripple_hz: 1.5
    duration_s: 10
