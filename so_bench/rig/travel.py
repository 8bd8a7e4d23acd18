"""Judge one joint's calibrated travel against what real arms have."""

from typing import TYPE_CHECKING

from so_bench.rig.encoder import COUNTS_PER_TURN, MAX_COUNT

if TYPE_CHECKING:
    from so_bench.rig.calibration import HostZero, JointCalibration

# The travel of healthy followers, in degrees, with room to spare around real calibrations.
_PLAUSIBLE_TRAVEL_DEG = {
    "shoulder_pan": (185, 255),
    "shoulder_lift": (195, 225),
    "elbow_flex": (185, 210),
    "wrist_flex": (190, 220),
    "wrist_roll": (315, 360),
    "gripper": (90, 150),
}
# Leaders' triggers travel 106-111°, followers' jaws 121-134°.
LEADER_TRIGGER_BELOW_DEG = 116
# Only the wrist roll turns this far. Any other joint that seems to has crossed the seam.
_WRAPPED_TRAVEL_DEG = 300
# Sweeps stay 5° inside each limit, so less than this leaves no room to move.
_LEAST_TRAVEL_DEG = 10
# The load on each of these depends on the angles of all three.
LIFTING_JOINTS = ("shoulder_lift", "elbow_flex", "wrist_flex")
# How far from mid-range an old file's joint must be able to go without meeting the seam.
_OLD_REACH_DEG = 95


def find_fault(joint: "JointCalibration") -> str | None:
    """Why the joint must not move on this calibration, if there is a reason."""
    if joint.host:
        return _seam_fault(joint.name, joint.host)
    span = f"{joint.range_min}..{joint.range_max}"
    if joint.travel_deg < _LEAST_TRAVEL_DEG:
        return f"the range {span} is empty, tiny or backwards; move the joint from stop to stop"
    if joint.range_min < 0 or joint.range_max > MAX_COUNT:
        return f"the range {span} leaves the encoder's 0..{MAX_COUNT}; power-cycle the arm first"
    if joint.name != "wrist_roll" and joint.travel_deg > _WRAPPED_TRAVEL_DEG:
        return (
            f"the range {span} is wrapped: the joint crossed the encoder's seam or was never "
            "calibrated, so its zero is unknown; start with it in the middle of its travel"
        )
    return None


def _seam_fault(name: str, host: "HostZero") -> str | None:
    if name == "wrist_roll":  # It has room to spare, so the seam only shortens its limits.
        return None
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


def find_doubt(joint: "JointCalibration") -> str | None:
    """How a usable calibration differs from a healthy follower's, if it does."""
    if joint.host:
        if joint.host.direction < 0 and joint.name != "wrist_roll":
            return "it turns the other way from a standard arm; check the calibration poses"
        return None
    low, high = _PLAUSIBLE_TRAVEL_DEG.get(joint.name, (0, 360))
    travel = f"travels {joint.travel_deg:.0f}° ({joint.range_min}..{joint.range_max})"
    if not low <= joint.travel_deg <= high:
        return (
            f"{travel} where healthy arms travel {low}-{high}°, so its zero may be off; "
            "calibrate again, moving it from stop to stop"
        )
    if joint.name == "gripper" and joint.travel_deg < LEADER_TRIGGER_BELOW_DEG:
        return (
            f"{travel}, like a leader arm's trigger (a follower's jaw travels about 130°); "
            "use the follower's calibration, or open the jaw fully when calibrating"
        )
    return None
