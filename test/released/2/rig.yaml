format: 1
kind: so101
name: left arm
table_height_m: -0.02
joints:
  shoulder_pan: {max_speed_rad_s: 2.5, ready_deg: 5}
  wrist_roll: {trim_deg: 2}
