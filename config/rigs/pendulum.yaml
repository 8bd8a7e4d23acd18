# One servo swinging a weight. Held level it needs 0.51 N·m, which a 5 V supply can give.
#
# Your own rig file needs only `kind: pendulum` and what differs from this one.
format: 1
kind: pendulum
baud: 1000000
falls_when_limp: false  # so torque may go off at any angle
parking: hang  # straight down
family: pendulum  # which shipped sweeps and gate limits apply
pendulum:
  mass_kg: 0.5  # the weight
  length_m: 0.10  # from the servo's axis to the weight's centre
  arm_mass_kg: 0.036  # the rod
  # zero_count: 2048  # the reading with the rod straight down; by default two slow passes find it
joints:
  pendulum: {servo_id: 1, max_speed_rad_s: 6, lifts: false}
