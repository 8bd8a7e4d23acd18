# The SO-101 follower on a table. Its links are in resource/so101.yaml.
#
# Your own rig file needs only `kind: so101` and what differs from this one. It may also give:
#   calibration: my_follower   # a LeRobot --robot.id, or a file
#   servo: sts3215-12v         # a type in config/servos, or a servo file; a joint may name its own
#   payload_kg: 0.05           # a mass at the tool tip
#   urdf: my_arm.urdf          # or mjcf; replaces the shipped links
#   joints:
#     wrist_roll: {trim_deg: 4, sign: -1}    # angle = sign × calibrated angle + trim
#     shoulder_pan: {range_deg: [-60, 60], max_speed_rad_s: 2}
# Paths are relative to the rig file. `so-bench check FILE` says what is wrong with one.
format: 1
kind: so101
baud: 1000000
table_height_m: 0  # above the underside of the base: -0.02 on a 20 mm plate, none without a table
falls_when_limp: true  # so torque goes off only in the rest pose
parking: fold  # back through the ready pose to where the arm was found
family: arm  # which shipped sweeps and gate limits apply
# ready_deg is where sweeps start, and folded_deg where the arm rests without torque. The load on a
# joint that `lifts` depends on the angles of all such joints. A calibration whose travel is outside
# usual_travel_deg gets a warning; the ranges leave room around those of real followers.
joints:
  shoulder_pan:
    {servo_id: 1, ready_deg: 0, folded_deg: 0, lifts: false, usual_travel_deg: [185, 255],
     at_zero: the arm points straight ahead,
     usual_p_gain: 8}  # as ros2_so_arm100 configures feetech_ros2_driver
  shoulder_lift:
    {servo_id: 2, ready_deg: -45, folded_deg: -103, lifts: true, usual_travel_deg: [195, 225],
     at_zero: the upper arm is upright}
  elbow_flex:
    {servo_id: 3, ready_deg: 0, folded_deg: 96, lifts: true, usual_travel_deg: [185, 210],
     at_zero: the elbow is at a right angle}
  wrist_flex:
    {servo_id: 4, ready_deg: 45, folded_deg: 55, lifts: true, usual_travel_deg: [190, 220],
     at_zero: the hand continues the forearm}
  wrist_roll:
    {servo_id: 5, ready_deg: 0, folded_deg: 0, lifts: false, usual_travel_deg: [315, 360],
     at_zero: as held when calibrating}
  gripper:
    {servo_id: 6, ready_deg: 30, grips: true, lifts: false, usual_travel_deg: [116, 150]}
