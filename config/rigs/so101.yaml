# The SO-101 follower on a table. Its links are in resource/so101.yaml.
format: 1
kind: so101
baud: 1000000
table_height_m: 0  # above the underside of the base
falls_when_limp: true
parking: fold
family: arm
joints:  # Each usual travel leaves room around that of real followers' calibrations.
  shoulder_pan:
    {servo_id: 1, ready_deg: 0, folded_deg: 0, lifts: false, usual_travel_deg: [185, 255]}
  shoulder_lift:
    {servo_id: 2, ready_deg: -45, folded_deg: -103, lifts: true, usual_travel_deg: [195, 225]}
  elbow_flex:
    {servo_id: 3, ready_deg: 0, folded_deg: 96, lifts: true, usual_travel_deg: [185, 210]}
  wrist_flex:
    {servo_id: 4, ready_deg: 45, folded_deg: 55, lifts: true, usual_travel_deg: [190, 220]}
  wrist_roll:
    {servo_id: 5, ready_deg: 0, folded_deg: 0, lifts: false, usual_travel_deg: [315, 360]}
  gripper:
    {servo_id: 6, ready_deg: 30, grips: true, lifts: false, usual_travel_deg: [116, 150]}
