# Every joint, slow and fast, in both directions, under LeRobot's settings.
format: 1
name: gate
settings: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: hold, duration_s: 1}
  - {kind: steps, levels_deg: [10, 0, -10], dwell_s: 0.5}
  - {kind: raise_lower, together: true, amplitude_deg: 18, speed_deg_s: 9}
  - {kind: raise_lower, together: true, amplitude_deg: -18, speed_deg_s: 9}
  - {kind: ramped_sine, amplitude_deg: 15, end_hz: 1.2, duration_s: 3}
  - {kind: multisine, together: true, amplitude_deg: 25, frequencies_hz: [0.2, 0.5, 1.1, 2.3], duration_s: 8}
  # Reaching out doubles the load on the shoulder and shows a payload.
  - kind: ripple
    joints: [shoulder_lift, elbow_flex, wrist_flex]
    together: true
    pose_deg: {shoulder_lift: 0, elbow_flex: -20, wrist_flex: 10}
    amplitude_deg: 8
    ripple_deg: 2
    ripple_hz: 1.5
    duration_s: 5
