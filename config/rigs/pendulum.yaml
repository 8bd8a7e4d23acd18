# One servo swinging a weight. Held level it needs 0.51 N·m, which a 5 V supply can give.
format: 1
kind: pendulum
baud: 1000000
falls_when_limp: false
parking: hang
family: pendulum
pendulum:
  mass_kg: 0.5
  length_m: 0.10  # from the servo's axis to the weight's centre
  arm_mass_kg: 0.036
joints:
  pendulum: {servo_id: 1, max_speed_rad_s: 6, lifts: false}
