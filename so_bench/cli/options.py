"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

_RIG = "The rig: so101, so100, pendulum, a name from `so-bench setup`, or a rig file."

Inputs = Annotated[list[Path], Argument(metavar="INPUT...", help="Recordings, or folders of them.")]
Rig = Annotated[str, Option("--rig", metavar="R", help=_RIG)]
OptionalRig = Annotated[
    str, Option("--rig", metavar="R", help=f"{_RIG} Bags and LeRobot data sets name their own rig.")
]
Port = Annotated[
    str,
    Option(
        "--port",
        metavar="DEV",
        help="The servos' serial port, or auto to find it. Without --port the rig is virtual.",
    ),
]
Calibration = Annotated[
    str,
    Option(
        "--calibration",
        metavar="FILE",
        help="A LeRobot calibration file or id. For two arms, give the folder that holds both.",
    ),
]
Model = Annotated[
    str,
    Option(
        "--model",
        metavar="M",
        help="The servo model: a file from `so-bench fit`, a servo type such as sts3215-12v, stock "
        "(the vendor's MuJoCo model), or a BAM parameter file. A rig from `so-bench setup` has its "
        "own. Otherwise the default is chosen by the servos' voltage.",
    ),
]
Rate = Annotated[
    float,
    Option("--rate", metavar="HZ", help="How many times a second to command and read the servos."),
]
Out = Annotated[
    Path | None,
    Option(
        "--out", metavar="DIR", help="The folder for the bag. The default is a new one under bags/."
    ),
]
Namespace = Annotated[str, Option("--namespace", metavar="NAME", help="The ROS namespace.")]
Network = Annotated[
    bool, Option("--network", help="Open ROS to the subnet. Anyone there can then move the rig.")
]
Remote = Annotated[
    bool,
    Option("--remote", help="Shadow and record on another computer, with `so-bench follow`."),
]
Rerun = Annotated[
    bool,
    Option("--rerun", help="Show the rig, its shadow and their plots in Rerun, while it runs."),
]
Rviz = Annotated[bool, Option("--rviz", help="Show the rig and its shadow in rviz.")]
PlotJuggler = Annotated[bool, Option("--plotjuggler", help="Plot each joint in PlotJuggler.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Move real hardware without asking first.")]
Seed = Annotated[
    int, Option("--seed", metavar="N", min=0, help="The seed of the virtual rig's noise.")
]
Faults = Annotated[
    list[str] | None,
    Option(
        "--fault",
        metavar="F",
        help="Give the virtual rig a fault, like payload,kg=0.1. Repeatable. "
        "`so-bench virtual --help` lists the faults.",
    ),
]
AdapterLatency = Annotated[
    float, Option("--adapter-latency", metavar="MS", help="The delay of the virtual USB adapter.")
]
Realtime = Annotated[
    bool, Option("--realtime", help="Give the driver real-time priority, where permitted.")
]
Pin = Annotated[
    int | None,
    Option(
        "--pin",
        metavar="CPU",
        min=0,
        help="Run the driver on this CPU, and the other nodes elsewhere.",
    ),
]
Supply = Annotated[
    float | None,
    Option(
        "--supply",
        metavar="VOLTS",
        help="The supply voltage, if it was not recorded. The default is the model's nominal one.",
    ),
]
Gains = Annotated[
    str,
    Option(
        "--gains",
        metavar="P,I,D",
        help="The servos' gains, if they were not recorded. The default is LeRobot's, 16,0,32.",
    ),
]
Arm = Annotated[
    str,
    Option("--arm", metavar="NAME", help="One arm of a two-arm data set or robot, such as left."),
]
States = Annotated[
    str,
    Option(
        "--states",
        metavar="TOPIC",
        help="Another driver's JointState topic. Needed only if it has several.",
    ),
]
Commands = Annotated[
    list[str] | None,
    Option(
        "--commands",
        metavar="TOPIC",
        help="Another driver's command topic. For an array of numbers, name its joints in order: "
        "TOPIC=JOINT,JOINT. Repeatable.",
    ),
]
Acceleration = Annotated[
    int | None,
    Option(
        "--acceleration",
        metavar="N",
        help="The acceleration that another driver sets in the servos, in 100 counts/s², like 50.",
    ),
]
Speed = Annotated[
    int | None,
    Option(
        "--speed",
        metavar="N",
        help="The speed limit that another driver sets in the servos, in counts/s, like 2400.",
    ),
]
Json = Annotated[
    bool,
    Option(
        "--json", help="Print the result as one JSON object. Other text goes to standard error."
    ),
]
