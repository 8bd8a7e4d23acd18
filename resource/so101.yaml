# The SO-101 follower. Lengths, masses and inertias are the figures that TheRobotStudio publishes
# (SO-ARM100, Apache-2.0), restated in our frames; the boxes are our own fit around each link.
#
# At zero the upper arm is upright and the forearm level. Every link's frame then has x forward
# and z up, but for the gripper and jaw, which are rolled by 2.79°. The angles are those of the
# published so101_new_calib.xml. Our z is its z + 2.4 mm, so that z = 0 is the base's underside.
format: 1
name: so101
links:
  - name: base
    mass_kg: 0.147
    centre_of_mass_m: [0.013718, -0.000052, 0.035884]
    inertia_kg_m2: [1.14686e-4, 1.36117e-4, 1.30364e-4, -4.59787e-7, 4.97151e-6, 9.75275e-8]
    shapes:
      - {size_m: [0.004, 0.0035, 0.0405], position_m: [-0.029, -0.02425, 0.04975]}
      - {size_m: [0.0555, 0.048, 0.0545], position_m: [-0.00325, 0.0015, 0.04475]}
      - {size_m: [0.04, 0.009, 0.0175], position_m: [0.0195, -0.051, 0.00875]}
      - {size_m: [0.0875, 0.102, 0.0175], position_m: [0.02125, 0.0045, 0.00875]}
      - {size_m: [0.029, 0.039, 0.04], position_m: [0.0385, 0, 0.0465]}
  - name: shoulder
    parent: base
    position_m: [0.038835, 0, 0.0648]
    hinge: {name: shoulder_pan, axis: [0, 0, -1], range_rad: [-1.919862, 1.919862]}
    mass_kg: 0.100006
    centre_of_mass_m: [0.03076, -0.000017, 0.025271]
    inertia_kg_m2: [8.37590e-5, 8.10403e-5, 2.39783e-5, -7.55525e-8, -1.16342e-6, -1.54663e-7]
    shapes:
      - {size_m: [0.025, 0.024, 0.0565], position_m: [0, 0, -0.01825]}
      - {size_m: [0.0355, 0.04, 0.0565], position_m: [0.03025, 0, -0.01825]}
      - {size_m: [0.025, 0.04, 0.0265], position_m: [0.0305, 0, 0.05125]}
      - {size_m: [0.0385, 0.0555, 0.028], position_m: [0.03175, 0.00125, 0.024]}
  - name: upper_arm
    parent: shoulder
    position_m: [0.030399, -0.018278, 0.0542]
    hinge: {name: shoulder_lift, axis: [0, 1, 0], range_rad: [-1.745329, 1.745329]}
    mass_kg: 0.103
    centre_of_mass_m: [0.008382, 0.018409, 0.089847]
    inertia_kg_m2: [1.47318e-4, 1.42487e-4, 4.08002e-5, -8.97326e-9, -1.97819e-5, 4.03016e-8]
    shapes:
      - {size_m: [0.0145, 0.0045, 0.011], position_m: [-0.00075, 0.05175, 0.021]}
      - {size_m: [0.024, 0.0635, 0.1015], position_m: [0, 0.01825, 0.03875]}
      - {size_m: [0.0245, 0.0505, 0.041], position_m: [0.00025, 0.01825, 0.11]}
      - {size_m: [0.026, 0.04, 0.025], position_m: [0.0255, 0.0185, 0.1125]}
  - name: lower_arm
    parent: upper_arm
    position_m: [0.028, 0, 0.11257]
    hinge: {name: elbow_flex, axis: [0, 1, 0], range_rad: [-1.69, 1.69]}
    mass_kg: 0.104
    centre_of_mass_m: [0.09807, 0.018283, 0.003244]
    inertia_kg_m2: [2.87438e-5, 1.45290e-4, 1.59844e-4, -1.26409e-6, -7.41152e-6, -4.90188e-8]
    shapes:
      - {size_m: [0.012, 0.0045, 0.0155], position_m: [0.016, 0.05025, -0.00075]}
      - {size_m: [0.063, 0.0605, 0.024], position_m: [0.0195, 0.01825, 0]}
      - {size_m: [0.0405, 0.0525, 0.024], position_m: [0.07075, 0.01825, 0]}
      - {size_m: [0.0285, 0.057, 0.037], position_m: [0.10475, 0.02, 0.0035]}
      - {size_m: [0.027, 0.04, 0.0255], position_m: [0.132, 0.0185, 0.00525]}
  - name: wrist
    parent: lower_arm
    position_m: [0.1349, 0, 0.0052]
    hinge: {name: wrist_flex, axis: [0, 1, 0], range_rad: [-1.658063, 1.658063]}
    mass_kg: 0.079
    centre_of_mass_m: [0.038614, 0.028116, 0.000103]
    inertia_kg_m2: [2.53910e-5, 2.10000e-5, 3.68263e-5, -3.64120e-6, 1.78930e-8, 5.28128e-8]
    shapes:
      - {size_m: [0.036, 0.0625, 0.024], position_m: [0.006, 0.02225, 0]}
      - {size_m: [0.0395, 0.0625, 0.032], position_m: [0.04325, 0.02225, 0]}
      - {size_m: [0.0115, 0.013, 0.0045], position_m: [0.04375, 0.015, 0.01775]}
      - {size_m: [0.0035, 0.0075, 0.007], position_m: [0.06425, 0.03375, 0.012]}
  - name: gripper
    parent: wrist
    position_m: [0.0611, 0.0181, 0]
    rpy_rad: [0.0486795, 0, 0]
    hinge: {name: wrist_roll, axis: [-1, 0, 0], range_rad: [-2.743847, 2.841206]}
    mass_kg: 0.087
    centre_of_mass_m: [0.025187, 0.000245, 0.000214]
    inertia_kg_m2: [3.45059e-5, 4.33657e-5, 2.75087e-5, 5.17847e-8, 5.73520e-6, -3.35241e-7]
    shapes:
      - {size_m: [0.006, 0.035, 0.0315], position_m: [0.002, -0.0055, -0.00375]}
      - {size_m: [0.006, 0.004, 0.014], position_m: [0.008, -0.026, 0.0055]}
      - {size_m: [0.0325, 0.048, 0.0555], position_m: [0.02125, 0, 0.00275]}
      - {size_m: [0.0325, 0.033, 0.011], position_m: [0.02125, 0, -0.03]}
      - {size_m: [0.028, 0.0325, 0.0225], position_m: [0.051, -0.00025, -0.02425]}
      - {size_m: [0.04, 0.0175, 0.02], position_m: [0.0845, -0.00025, -0.0175]}
  - name: jaw
    parent: gripper
    position_m: [0.0234, 0.0188, 0.0202]
    hinge: {name: gripper, axis: [0, -1, 0], range_rad: [-0.174533, 1.745329]}
    mass_kg: 0.012
    centre_of_mass_m: [0.030024, -0.019275, -0.001575]
    inertia_kg_m2: [1.89032e-6, 5.28738e-6, 6.61427e-6, -1.09945e-7, 3.19807e-7, 5.90716e-9]
    shapes:
      - {size_m: [0.033, 0.0485, 0.02], position_m: [0.0065, -0.01875, 0]}
      - {size_m: [0.0055, 0.025, 0.0165], position_m: [0.02525, -0.019, -0.00025]}
      - {size_m: [0.034, 0.021, 0.016], position_m: [0.045, -0.019, -0.0005]}
      - {size_m: [0.0205, 0.0145, 0.015], position_m: [0.07175, -0.01875, -0.005]}
tool: {link: gripper, position_m: [0.098127, -0.000218, -0.0079]}  # on the fixed jaw, near its tip
