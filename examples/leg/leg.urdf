<?xml version="1.0"?>
<!-- A made-up leg that hangs from a stand. Lengths are in m, masses in kg and angles in rad. -->
<robot name="leg">
  <link name="stand">
    <inertial>
      <mass value="0.5"/>
      <inertia ixx="2e-4" iyy="2e-4" izz="2e-4" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 -0.04 0"/>
      <geometry><box size="0.05 0.04 0.05"/></geometry>
    </collision>
  </link>

  <joint name="hip" type="revolute">
    <parent link="stand"/>
    <child link="thigh"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.2" upper="1.2" effort="2.9" velocity="4.7"/>
  </joint>
  <link name="thigh">
    <inertial>
      <origin xyz="0 0 -0.09"/>
      <mass value="0.12"/>
      <inertia ixx="1.5e-4" iyy="1.5e-4" izz="2e-5" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 -0.06"/>
      <geometry><box size="0.03 0.03 0.1"/></geometry>
    </collision>
  </link>

  <joint name="knee" type="revolute">
    <parent link="thigh"/>
    <child link="shin"/>
    <origin xyz="0 0 -0.13"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.2" upper="1.2" effort="2.9" velocity="4.7"/>
  </joint>
  <link name="shin">
    <inertial>
      <origin xyz="0 0 -0.09"/>
      <mass value="0.1"/>
      <inertia ixx="1.2e-4" iyy="1.2e-4" izz="2e-5" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 -0.07"/>
      <geometry><box size="0.02 0.02 0.1"/></geometry>
    </collision>
  </link>
</robot>
