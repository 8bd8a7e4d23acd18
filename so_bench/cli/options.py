"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

_RIG = "pendulum, so101, so100, a name from `so-bench setup`, or a rig file."

Inputs = Annotated[list[Path], Argument(metavar="INPUT...", help="Recordings, or folders of them.")]
Rig = Annotated[str, Option("--rig", metavar="R", help=_RIG)]
OptionalRig = Annotated[
    str, Option("--rig", metavar="R", help=f"{_RIG} Bags and LeRobot data sets say.")
]
Port = Annotated[
    str,
    Option(
        "--port", metavar="DEV", help="The servos' serial port, or auto. Without it: a virtual rig."
    ),
]
Calibration = Annotated[
    str,
    Option(
        "--calibration",
        metavar="FILE",
        help="A LeRobot calibration file or id; for two arms, also a folder.",
    ),
]
Model = Annotated[
    str,
    Option(
        "--model",
        metavar="M",
        help="stock, a servo type such as sts3215-12v, a model file or a BAM parameter file. "
        "By default a stored rig's own, or else it follows the servos or the supply.",
    ),
]
Rate = Annotated[float, Option("--rate", metavar="HZ", help="Ticks per second.")]
Out = Annotated[
    Path | None, Option("--out", metavar="DIR", help="The bag. By default a new one under bags/.")
]
Namespace = Annotated[str, Option("--namespace", metavar="NAME", help="The ROS namespace.")]
Network = Annotated[
    bool, Option("--network", help="Open ROS to the subnet. Anyone there can then move the rig.")
]
Remote = Annotated[
    bool,
    Option("--remote", help="Leave the shadow and the bag to `so-bench follow` on another host."),
]
Rerun = Annotated[
    bool,
    Option("--rerun", help="Show the rig, its shadow and their plots in Rerun, while it runs."),
]
Rviz = Annotated[bool, Option("--rviz", help="Show the rig and its shadow in rviz.")]
PlotJuggler = Annotated[bool, Option("--plotjuggler", help="Plot each joint in PlotJuggler.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Move real hardware without asking first.")]
Seed = Annotated[int, Option("--seed", metavar="N", min=0, help="Picks the virtual rig's noise.")]
Faults = Annotated[
    list[str] | None,
    Option(
        "--fault", metavar="F", help="A fault of the virtual rig, like payload,kg=0.1. Repeatable."
    ),
]
AdapterLatency = Annotated[
    float, Option("--adapter-latency", metavar="MS", help="Of the virtual rig's USB adapter.")
]
Realtime = Annotated[
    bool, Option("--realtime", help="Give the tick loop real-time priority, where permitted.")
]
Pin = Annotated[
    int | None,
    Option("--pin", metavar="CPU", min=0, help="Pin the tick loop here, and keep other nodes off."),
]
Supply = Annotated[
    float | None,
    Option(
        "--supply", metavar="VOLTS", help="Where no recording says. By default the model's nominal."
    ),
]
Gains = Annotated[
    str, Option("--gains", metavar="P,I,D", help="Where no recording says. By default LeRobot's.")
]
Arm = Annotated[
    str,
    Option("--arm", metavar="NAME", help="One arm of a two-arm data set or robot, such as left."),
]
States = Annotated[
    str,
    Option("--states", metavar="TOPIC", help="Another driver's JointState topic, if several fit."),
]
Commands = Annotated[
    list[str] | None,
    Option(
        "--commands",
        metavar="TOPIC",
        help="Its command topic. TOPIC=JOINT,JOINT gives an array's order. Repeatable.",
    ),
]
Acceleration = Annotated[
    int | None,
    Option("--acceleration", metavar="N", help="What that driver sets, in 100 counts/s², like 50."),
]
Speed = Annotated[
    int | None,
    Option("--speed", metavar="N", help="What that driver sets, in counts/s, like 2400."),
]
Json = Annotated[
    bool, Option("--json", help="Print one JSON object, and everything else to standard error.")
]
