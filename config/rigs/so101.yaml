# The SO-101 follower on a table. Its links are in resource/so101.yaml.
format: 1
kind: so101
baud: 1000000
table_height_m: 0  # above the underside of the base
joints:
  shoulder_pan: {servo_id: 1, max_speed_rad_s: 3, ready_deg: 0, folded_deg: 0}
  shoulder_lift: {servo_id: 2, max_speed_rad_s: 3, ready_deg: -45, folded_deg: -103}
  elbow_flex: {servo_id: 3, max_speed_rad_s: 3, ready_deg: 0, folded_deg: 96}
  wrist_flex: {servo_id: 4, max_speed_rad_s: 3, ready_deg: 45, folded_deg: 55}
  wrist_roll: {servo_id: 5, max_speed_rad_s: 3, ready_deg: 0, folded_deg: 0}
  gripper: {servo_id: 6, max_speed_rad_s: 3, ready_deg: 30}  # folded, the jaw is closed
