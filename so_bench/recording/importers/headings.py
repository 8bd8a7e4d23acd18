"""What a table's heading means: which quantity, of which joint, in which unit."""

import math
import re
from typing import Literal, NamedTuple

from so_bench.recording.importers.samples import ARM_JOINT_SPELLINGS

Quantity = Literal["time", "goal", "position", "torque_enabled"]


def _each(words: str, value: float) -> dict[str, float]:
    return dict.fromkeys(words.split(), value)


SECONDS_PER = (
    _each("s sec secs second seconds", 1.0)
    | _each("ms msec millis milliseconds", 1e-3)
    | _each("us usec micros microseconds", 1e-6)
    | _each("ns nsec nanos nanoseconds", 1e-9)
)
RADIANS_PER = _each("rad rads radian radians", 1.0) | _each(
    "deg degs degree degrees", math.pi / 180
)
# These are angles only together with a calibration.
RAW_UNITS = frozenset(("count", "counts", "tick", "ticks", "step", "steps", "raw", "percent"))
# Known, so that they are refused as units and not taken for part of a joint's name.
_OTHER_UNITS = ("mrad", "mdeg", "grad", "gon", "rev", "revs", "turns", "pulses", "mm")
UNITS = frozenset((*SECONDS_PER, *RADIANS_PER, *RAW_UNITS, *_OTHER_UNITS))

# Keyboards without a degree sign have its look-alikes. Excel shows UTF-8's with an Â before it.
_DEGREE_SIGN = re.compile("Â?[°º˚∘]")
# Brackets with no word in them, or a symbol: what a wrong encoding leaves of a degree sign.
_ILLEGIBLE_UNIT = re.compile(r"[(\[][^A-Za-z0-9)\]]*[)\]]|[?^]|[^\w -~]")

_TIME = {"t", "time", "timestamp", "stamp", "elapsed", "datetime"}
_GOAL = {"goal", "command", "commanded", "cmd", "target", "setpoint", "desired", "ref", "reference"}
_GOAL |= {"action"}
_ANGLE = {"position", "pos", "angle", "q", "theta"}
_MEASURED = {"present", "measured", "actual", "feedback", "observation", "state"}
_FILLER = {"in", "servo", "motor", "joint"}
_OTHER_QUANTITIES = {"velocity", "vel", "speed", "acceleration", "torque", "load", "effort", "pwm"}
_OTHER_QUANTITIES |= {"error", "err", "voltage", "temperature", "temp", "shadow", "current", "time"}


class Heading(NamedTuple):
    """`joint` and `unit` are empty where the heading names none. The unit may be an unknown one."""

    text: str
    quantity: Quantity
    joint: str = ""
    unit: str = ""


def words_of(text: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _DEGREE_SIGN.sub(" deg ", text)).lower()
    for sign, word in (("%", " percent "), ("µ", "u"), ("μ", "u")):
        spaced = spaced.replace(sign, word)
    return re.findall(r"[^\W_]+", spaced.replace("set point", "setpoint"))


def interpret(text: str) -> Heading | None:
    """None for a column that replay has no use for."""
    words = [word for word in words_of(text) if word not in _FILLER]
    unit = words.pop() if words and words[-1] in UNITS else ""
    present = set(words)
    if present <= _TIME and (unit in SECONDS_PER or (present and not unit)):
        return Heading(text, "time", unit=unit)
    if "torque" in present and present & (switch := {"enable", "enabled", "on"}):
        return Heading(text, "torque_enabled", _joint(words, switch | {"torque"}))
    # "Current position" is no electric current.
    role_words = _GOAL | _ANGLE | _MEASURED | ({"current"} if present & _ANGLE else set())
    if (
        unit in SECONDS_PER
        or not present & role_words
        or (present - role_words) & _OTHER_QUANTITIES
    ):
        return None
    if not unit and (illegible := _ILLEGIBLE_UNIT.search(text)):
        unit = illegible[0]
        words = [word for word in words if word not in words_of(unit)]
    return Heading(text, "goal" if present & _GOAL else "position", _joint(words, role_words), unit)


def joint_as_read(name: str) -> str:
    """What becomes of a rig's joint name in a heading: `leftKnee_joint` is read as `left_knee`."""
    heading = interpret(f"{name}.goal")
    return heading.joint if heading else name


def _joint(words: list[str], role_words: set[str]) -> str:
    name = "_".join(word for word in words if word not in role_words)
    return ARM_JOINT_SPELLINGS.get(name, name)
