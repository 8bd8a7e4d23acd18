# Heating under a hold, nearly level. The register counts whole degrees, so it takes all the time there is.
format: 1
name: heating
settings: {p: 16, i: 0, d: 0, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: hold, measure: heating, pose_deg: {pendulum: 80}, duration_s: 54}
