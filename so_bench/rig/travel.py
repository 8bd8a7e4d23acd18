"""One joint's calibration, and whether its travel is what the rig's file expects."""

from typing import Any, Literal

from pydantic import Field

from so_bench.files import Schema
from so_bench.rig.description import Name
from so_bench.rig.encoder import COUNTS_PER_TURN, MAX_COUNT
from so_bench.rig.rig_file import shipped_file

# On the SO arms, leaders' triggers travel 106-111° and followers' jaws 121-134°.
LEADER_TRIGGER_BELOW_DEG = 116
_LEADER_TRIGGER_ABOVE_DEG = 90
# A joint that seems to travel further, and is not meant to, has crossed the seam.
WRAPPED_TRAVEL_DEG = 300
# Sweeps stay 5° inside each limit, so less than this leaves no room to move.
_LEAST_TRAVEL_DEG = 10
# How far from mid-range an old file's joint must be able to go without meeting the seam.
_OLD_REACH_DEG = 95


def as_on_so101(key: str, otherwise: object) -> Any:
    """A default from the SO-101's joint of the same name. Older bags do not store these keys."""
    return Field(
        default_factory=lambda given: getattr(
            shipped_file("so101").joints.get(given.get("name", "")), key, otherwise
        )
    )


class ServoJoint(Schema):
    """What a calibration needs to know of a joint.

    `usual_travel_deg` is the least and most that a healthy one travels from stop to stop. The load
    on each joint that `lifts` depends on the angles of all of them.
    """

    name: Name
    servo_id: int = Field(ge=0, le=253)
    usual_travel_deg: tuple[float, float] = as_on_so101("usual_travel_deg", (0.0, 300.0))
    lifts: bool = as_on_so101("lifts", otherwise=False)

    @property
    def turns_fully(self) -> bool:
        """Whether a healthy calibration may span the whole encoder, as a wrist roll's does."""
        return self.usual_travel_deg[1] > WRAPPED_TRAVEL_DEG

    def calibrated(self, **values: Any) -> "JointCalibration":
        own = self.model_dump(include=set(ServoJoint.model_fields))
        return JointCalibration(**own | values)


class HostZero(Schema):
    """What an old file has the host apply: angle = direction · (count - zero_count).

    The gripper's `zero_count` is the closed jaw, and its `open_count` is LeRobot's 100.
    """

    zero_count: float
    direction: Literal[1, -1]
    open_count: float | None = None


class JointCalibration(ServoJoint):
    """Registers 31, 9 and 11 of one servo, in counts. An old file leaves them at their defaults."""

    homing_offset: int = 0
    range_min: int = 0
    range_max: int = MAX_COUNT
    drive_mode: int = 0
    host: HostZero | None = None

    @property
    def travel_deg(self) -> float:
        return (self.range_max - self.range_min) * 360 / COUNTS_PER_TURN

    @property
    def is_unlimited(self) -> bool:
        """Whether the limits are as the factory left them."""
        return (self.range_min, self.range_max) == (0, MAX_COUNT)

    def differences(self, other: "JointCalibration") -> list[tuple[str, int, int]]:
        """Each register in which the two differ, with its value here and in `other`."""
        keys = ("homing_offset", "range_min", "range_max")
        rows = ((key, getattr(self, key), getattr(other, key)) for key in keys)
        return [row for row in rows if row[1] != row[2]]


def find_fault(joint: JointCalibration) -> str | None:
    """Why the joint must not move on this calibration, if there is a reason."""
    if joint.host:  # A joint that turns fully has room to spare, so the seam only shortens it.
        return None if joint.turns_fully else _seam_fault(joint.host)
    span = f"{joint.range_min}..{joint.range_max}"
    if joint.travel_deg < _LEAST_TRAVEL_DEG:
        return (
            f"the range {span} is empty, tiny or backwards; when calibrating, move the joint from "
            "stop to stop"
        )
    if joint.range_min < 0 or joint.range_max > MAX_COUNT:
        return (
            f"the range {span} leaves the encoder's 0..{MAX_COUNT}; power-cycle the arm before "
            "calibrating"
        )
    if not joint.turns_fully and joint.travel_deg > WRAPPED_TRAVEL_DEG:
        return (
            f"the range {span} is wrapped: the joint crossed the encoder's seam (where 4095 wraps "
            "to 0) or was never calibrated, so its zero is unknown; start calibrating with it in "
            "the middle of its travel"
        )
    return None


def _seam_fault(host: HostZero) -> str | None:
    if host.open_count is not None:
        low, high = sorted((host.zero_count, host.open_count))
    else:
        reach = _OLD_REACH_DEG * COUNTS_PER_TURN / 360
        low, high = host.zero_count - reach, host.zero_count + reach
    if low < 0 or high > MAX_COUNT:
        return (
            f"its travel, counts {low:.0f}..{high:.0f}, runs across the encoder's seam at "
            f"0/{MAX_COUNT}, where the servo would turn the long way round"
        )
    return None


def find_doubt(joint: JointCalibration) -> str | None:
    """How a usable calibration differs from a healthy follower's, if it does."""
    if joint.host:
        if joint.host.direction < 0 and not joint.turns_fully:
            return "it turns the other way from a standard arm; check the calibration poses"
        return None
    low, high = joint.usual_travel_deg
    if low <= joint.travel_deg <= high:
        return None
    travel = f"travels {joint.travel_deg:.0f}° ({joint.range_min}..{joint.range_max})"
    is_trigger = _LEADER_TRIGGER_ABOVE_DEG <= joint.travel_deg < min(low, LEADER_TRIGGER_BELOW_DEG)
    if joint.name == "gripper" and is_trigger:
        return (
            f"{travel}, like a leader arm's trigger (a follower's jaw travels about 130°); "
            "use the follower's calibration, or open the jaw fully when calibrating"
        )
    return (
        f"{travel} where healthy arms travel {low:.0f}-{high:.0f}°, so its zero may be off; "
        "calibrate again, moving it from stop to stop"
    )
