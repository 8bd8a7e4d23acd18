# Friction against speed. A speed over the rig's limit is left out, and the results say so.
format: 1
name: friction
settings: {p: 16, i: 0, d: 32, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: hold, duration_s: 0.5}
  # A loaded joint takes a second to break away at this speed, so all share one long pass.
  - {kind: passes, measure: friction, together: true, speeds_rad_s: [0.1], amplitude_deg: 12, pass_s: 4}
  - {kind: passes, measure: friction, speeds_rad_s: [0.5, 1, 2, 5], amplitude_deg: 32, pass_s: 1}
