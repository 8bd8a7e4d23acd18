# The SO-100 follower. Lengths, masses and inertias are the figures that TheRobotStudio publishes
# (SO-ARM100, Apache-2.0), restated in our frames; the boxes are our own fit around each link.
#
# At zero the upper arm is upright and the forearm level. Every link's frame then has x forward
# and z up. The published so100.urdf has other zeros. In rad, its angles are our -pan, lift + 1.8,
# elbow - π/2, wrist flex + 1 - π/2, roll and jaw. Our frame is its frame turned +90° about z, then
# x - 6.36 mm. Its base mass is a placeholder and is left out, and it has no tool point, so ours is
# the SO-101's.
format: 1
name: so100
links:
  - name: base
    shapes:
      - {size_m: [0.0045, 0.0515, 0.042], position_m: [-0.02925, 0.00025, 0.0625]}
      - {size_m: [0.0525, 0.045, 0.058], position_m: [-0.00125, 0, 0.045]}
      - {size_m: [0.0375, 0.0085, 0.016], position_m: [0.01975, -0.05125, 0.008]}
      - {size_m: [0.0875, 0.1025, 0.016], position_m: [0.02125, 0.00425, 0.008]}
      - {size_m: [0.0285, 0.039, 0.0505], position_m: [0.03875, 0, 0.04125]}
  - name: shoulder
    parent: base
    position_m: [0.038835, 0, 0.0165]
    hinge: {name: shoulder_pan, axis: [0, 0, -1], range_rad: [-2, 2]}
    mass_kg: 0.119226
    centre_of_mass_m: [0.031089, -0.000091, 0.059097]
    inertia_kg_m2: [3.13712e-5, 5.94278e-5, 5.89975e-5, 0, 0, 0]
    shapes:
      - {size_m: [0.026, 0.024, 0.0135], position_m: [0.001, 0, 0.00675]}
      - {size_m: [0.026, 0.024, 0.016], position_m: [0.001, 0, 0.0535]}
      - {size_m: [0.0345, 0.04, 0.0565], position_m: [0.03075, 0, 0.03025]}
      - {size_m: [0.0375, 0.053, 0.055], position_m: [0.03225, 0, 0.0855]}
  - name: upper_arm
    parent: shoulder
    position_m: [0.030599, 0, 0.1025]
    hinge: {name: shoulder_lift, axis: [0, 1, 0], range_rad: [-1.8, 1.7]}
    mass_kg: 0.162409
    centre_of_mass_m: [0.003105, -0.000017, 0.07018]
    inertia_kg_m2: [7.01522e-5, 2.13312e-4, 1.67164e-4, 0, 0, 0]
    shapes:
      - {size_m: [0.0245, 0.0705, 0.089], position_m: [0.00025, -0.00025, 0.0325]}
      - {size_m: [0.0245, 0.0565, 0.024], position_m: [0.00025, -0.00025, 0.0885]}
      - {size_m: [0.0505, 0.0505, 0.0305], position_m: [0.01325, -0.00025, 0.11525]}
      - {size_m: [0.0035, 0.0155, 0.014], position_m: [0.01425, 0.02275, 0.0375]}
  - name: lower_arm
    parent: upper_arm
    position_m: [0.027999, 0, 0.11257]
    hinge: {name: elbow_flex, axis: [0, 1, 0], range_rad: [-1.570784, 1.570796]}
    mass_kg: 0.147968
    centre_of_mass_m: [0.076801, -0.003396, 0.001379]
    inertia_kg_m2: [4.84242e-5, 1.38803e-4, 1.07748e-4, 0, 0, 0]
    shapes:
      - {size_m: [0.1025, 0.0605, 0.024], position_m: [0.03925, -0.00525, 0]}
      - {size_m: [0.0285, 0.053, 0.037], position_m: [0.10475, 0, 0.0035]}
      - {size_m: [0.027, 0.04, 0.0255], position_m: [0.132, 0, 0.00525]}
  - name: wrist
    parent: lower_arm
    position_m: [0.1349, 0, 0.005202]
    hinge: {name: wrist_flex, axis: [0, 1, 0], range_rad: [-1.929204, 1.770796]}
    mass_kg: 0.0661321
    centre_of_mass_m: [0.035228, -0.008527, -0.000023]
    inertia_kg_m2: [2.39041e-5, 3.45403e-5, 1.94704e-5, 0, 0, 0]
    shapes:
      - {size_m: [0.036, 0.0635, 0.024], position_m: [0.006, -0.00375, 0]}
      - {size_m: [0.024, 0.0105, 0.029], position_m: [0.0355, 0.02325, 0]}
      - {size_m: [0.039, 0.054, 0.032], position_m: [0.043, -0.0085, 0]}
  - name: gripper
    parent: wrist
    position_m: [0.0601, 0, 0.000001]
    hinge: {name: wrist_roll, axis: [-1, 0, 0], range_rad: [-3.14158, 3.14158]}
    mass_kg: 0.0929859
    centre_of_mass_m: [0.028017, 0.000484, -0.005523]
    inertia_kg_m2: [4.64098e-5, 2.72961e-5, 5.03136e-5, 0, 0, 0]
    shapes:
      - {size_m: [0.006, 0.024, 0.029], position_m: [0.003, 0, -0.0025]}
      - {size_m: [0.033, 0.048, 0.056], position_m: [0.0225, 0, 0.0025]}
      - {size_m: [0.033, 0.034, 0.01], position_m: [0.0225, 0, -0.0305]}
      - {size_m: [0.0025, 0.034, 0.0205], position_m: [0.04025, 0, -0.02525]}
      - {size_m: [0.0255, 0.029, 0.0225], position_m: [0.05375, 0, -0.02425]}
      - {size_m: [0.04, 0.018, 0.02], position_m: [0.0865, 0, -0.0175]}
  - name: jaw
    parent: gripper
    position_m: [0.0244, 0, 0.0202]
    hinge: {name: gripper, axis: [0, -1, 0], range_rad: [-0.2, 2]}
    mass_kg: 0.0202444
    centre_of_mass_m: [0.030347, -0.00045, -0.001617]
    inertia_kg_m2: [8.99651e-6, 2.99548e-6, 1.11265e-5, 0, 0, 0]
    shapes:
      - {size_m: [0.033, 0.0485, 0.02], position_m: [0.0065, -0.00025, 0]}
      - {size_m: [0.0055, 0.0245, 0.0165], position_m: [0.02575, -0.00025, -0.00025]}
      - {size_m: [0.034, 0.0205, 0.016], position_m: [0.045, -0.00025, -0.0005]}
      - {size_m: [0.02, 0.0145, 0.015], position_m: [0.072, -0.00025, -0.005]}
tool: {link: gripper, position_m: [0.0991, 0, -0.0079]}  # on the fixed jaw, near its tip
