# Heating under a hold, nearly level. The sensor has steps of 1 °C, so the hold is as long as fits
# in the 60 s that a gate allows.
format: 1
name: heating
settings: {p: 16, i: 0, d: 0, acceleration: 254, max_acceleration: 254}
segments:
  - {kind: hold, measure: heating, pose_deg: {pendulum: 80}, duration_s: 54}
