kind: custom
urdf: leg.urdf            # or mjcf: leg.xml
servo: sts3215-12v
joints:                   # the joints to drive, by their names in the URDF
  hip: {servo_id: 11, zero_count: 2048}
  knee: {servo_id: 12, zero_count: 2048, sign: -1}
