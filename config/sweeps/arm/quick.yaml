# A first look, with the gains the servos already have.
format: 1
name: quick
segments:
  - {kind: hold, duration_s: 0.3}
  - {kind: steps, levels_deg: [10], dwell_s: 0.35}
  - {kind: multisine, together: true, amplitude_deg: 25, frequencies_hz: [0.3, 0.7, 1.3], duration_s: 4}
