"""What each option of a run means, as a launch argument or as a node's parameter."""

# What the user states where a recording or another driver does not.
STATED = ("arm", "supply", "gains", "states", "commands", "acceleration", "speed")

HELP = {
    "rig": "pendulum, so101, so100, a name from `so-bench setup`, or a rig file",
    "port": "the servos' serial port, or auto; empty for the virtual rig",
    "calibration": "a LeRobot calibration file or id",
    "sweep": "quick, gate, identify, a measurement such as step, or a sweep file",
    "rate": "ticks per second",
    "model": "stock, sts3215-7v4, sts3215-12v or a model file; empty picks one for the servos",
    "out": "the bag's folder; empty for a new one under bags/",
    "namespace": "the ROS namespace",
    "yes": "true lets real hardware move without `ros2 lifecycle set ... activate`",
    "avoid_collisions": "true stops a command short of the table or the arm; false only warns",
    "seed": "the seed of the virtual rig's noise",
    "fault": "faults of the virtual rig, separated by spaces",
    "adapter_latency": "the delay of the virtual USB adapter, in ms",
    "realtime": "true gives the driver real-time priority, where permitted",
    "pin": "the CPU to keep the driver on; -1 for none",
    "input": "a recording",
    "index": "which recording, if the input holds several",
    "arm": "one arm of a two-arm data set or robot, such as left",
    "supply": "the supply in volts, if it was not recorded; 0 for the model's nominal one",
    "gains": "the servos' gains as P,I,D, if they were not recorded",
    "states": "another driver's JointState topic; empty if only one fits",
    "commands": "another driver's command topics, separated by spaces; for an array of numbers, "
    "name its joints in order: TOPIC=JOINT,JOINT",
    "acceleration": "the acceleration that another driver sets, in 100 counts/s^2; 0 if unknown",
    "speed": "the speed limit that another driver sets, in counts/s; 0 for no limit",
    "link": "the port to give the other program, such as /tmp/arm",
    "network": "true opens the graph to the subnet, from where anyone can move the rig",
    "remote": "true leaves the shadow and the recorder to follow.launch.py on another host",
    "rerun": "true shows the rig, its shadow and their plots in Rerun",
    "rviz": "true shows the rig and its shadow in rviz",
    "plotjuggler": "true plots each joint in PlotJuggler",
}
