"""Finds a rig's joints among the names that another driver gives them."""

import re
from collections import defaultdict
from collections.abc import Iterable

from so_bench.errors import BenchError
from so_bench.recording.importers.samples import ARM_JOINT_SPELLINGS
from so_bench.rig.rig import Rig

_SPELLINGS = ARM_JOINT_SPELLINGS | {
    "shoulder_rotation": "shoulder_pan",
    "shoulder_pitch": "shoulder_lift",
}


def match_joints(names: Iterable[str], rig: Rig, arm: str = "") -> dict[str, int]:
    """The rig's joint index for each name that is one. They share a prefix, which `arm` picks."""
    stated = {joint.ros_name: k for k, joint in enumerate(rig.joints) if joint.ros_name}
    own = {joint.name: k for k, joint in enumerate(rig.joints) if not joint.ros_name}
    endings = {_plain(other): own[name] for other, name in _SPELLINGS.items() if name in own}
    endings |= {_plain(name): k for name, k in own.items()}
    found, by_prefix = {}, defaultdict[str, dict[str, int]](dict)
    for name in names:
        plain = _plain(name)
        if name in stated:
            found[name] = stated[name]
        elif ending := max(filter(plain.endswith, endings), key=len, default=""):
            by_prefix[plain.removesuffix(ending)][name] = endings[ending]
    prefixes = preferred(by_prefix, arm)
    most = max((len(by_prefix[each]) for each in prefixes), default=0)
    prefixes = [each for each in prefixes if len(by_prefix[each]) == most]
    if len(prefixes) > 1:
        choices = " or ".join(f"--arm {each}" for each in prefixes if each)
        raise BenchError(f"the joints are those of several arms; give {choices}")
    return found | (by_prefix[prefixes[0]] if prefixes else {})


def preferred(names: Iterable[str], arm: str) -> list[str]:
    """Those of the prefixes or topics that name `arm`, if any does. A leader arm's come last."""
    names = list(names)
    names = [each for each in names if is_of_arm(each, arm)] or names
    return [each for each in names if "leader" not in each.lower()] or names


def is_of_arm(name: str, arm: str) -> bool:
    return _plain(arm) in _plain(name)


def _plain(name: str) -> str:
    """`Left/Wrist_Roll_joint` as `leftwristroll`."""
    return re.sub(r"[\W_]", "", name.lower()).removesuffix("joint")
