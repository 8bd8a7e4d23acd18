# Tells MoveIt where the driver of an SO-100 or SO-101 takes goals. See docs/reference/topics.md.
# An action's name is the controller's name, then its action_ns. `bench` is the driver's namespace.
moveit_controller_manager: moveit_simple_controller_manager/MoveItSimpleControllerManager

moveit_simple_controller_manager:
  controller_names: [bench/arm_controller, bench/gripper_controller]
  bench/arm_controller:
    type: FollowJointTrajectory
    action_ns: follow_joint_trajectory
    default: true
    joints: [shoulder_pan, shoulder_lift, elbow_flex, wrist_flex, wrist_roll]
  bench/gripper_controller:
    type: GripperCommand
    action_ns: gripper_cmd
    default: true
    joints: [gripper]

trajectory_execution:
  # The driver waits up to 1 s for the arm to settle, and MoveIt should wait for its verdict.
  allowed_goal_duration_margin: 1.5
  # In rad. A servo's position control leaves the arm sagging and creeping a little.
  allowed_start_tolerance: 0.05
