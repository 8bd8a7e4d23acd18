# The SO-100 follower on a table. Its links are in resource/so100.yaml.
format: 1
kind: so100
baud: 1000000
table_height_m: 0  # above the underside of the base
falls_when_limp: true
parking: fold
family: arm
joints:  # Each usual travel leaves room around that of real followers' calibrations.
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
