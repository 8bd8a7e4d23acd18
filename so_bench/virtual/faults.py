"""Faults as a user writes them, `KIND[,KEY=VALUE]…`. Importing this loads no physics."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from so_bench.bus.registers import REGISTERS
from so_bench.errors import BenchError
from so_bench.files import unknown
from so_bench.rig.rig import Rig
from so_bench.rig.rig_file import find_name
from so_bench.virtual.fault_kinds import KINDS, Choice, Kind, Number

_SECONDS = Number(0, 1e6)
_MOST_LATENCY_MS = 20  # the bus waits 30 ms


class FaultError(BenchError):
    """A fault is misspelt, or does not suit the rig."""


@dataclass(frozen=True)
class Fault:
    """One fault; `str()` gives text that parses back to it.

    `at_s` counts from the first request that a client sends. At 0 the rig is found that way.
    """

    kind: str
    values: Mapping[str, float | str] = field(default_factory=dict, hash=False)
    joint: str | None = None
    at_s: float = 0.0
    for_s: float = math.inf

    def __str__(self) -> str:
        parts = [self.kind, *([f"joint={self.joint}"] if self.joint else [])]
        timing = {"at": self.at_s or math.inf, "for": self.for_s}
        for key, value in {**self.values, **timing}.items():
            if value != math.inf:
                parts.append(f"{key}={str(value).removesuffix('.0')}")
        return ",".join(parts)

    def number(self, key: str) -> float:
        return float(self.values[key])

    def joints(self, rig: Rig) -> list[int]:
        """The indices of the joints that suffer it."""
        if name := find_name(self.joint or "", rig.joint_names):
            return [rig.joint_names.index(name)]
        indices, default = list(range(len(rig.joints))), self.joint or KINDS[self.kind].joint
        if default == "gripper":
            return [k for k in indices if rig.joints[k].is_gripper][:1] or indices[-1:]
        return indices[:default][-1:] if isinstance(default, int) else indices


def parse_fault(text: str) -> Fault:
    """Read `KIND[,KEY=VALUE]…`, filling in the defaults."""
    try:
        return _parse(text)
    except ValueError as error:
        raise FaultError(f"fault {text!r}: {error}") from None


def check_faults(rig: Rig, faults: Iterable[Fault]) -> None:
    """Refuse a fault that `rig` cannot have."""
    has = {
        "a gripper": any(joint.is_gripper for joint in rig.joints),
        "a pendulum": rig.family == "pendulum",
        "a second servo": len(rig.joints) > 1,
        "a calibrated arm": rig.uses_calibration,
    }
    for fault in faults:
        if (needs := KINDS[fault.kind].needs) and not has[needs]:
            raise FaultError(f"fault '{fault}': needs {needs}, and the rig is {rig.name!r}")
        if fault.joint and not find_name(fault.joint, ("all", *rig.joint_names)):
            raise FaultError(
                f"fault '{fault}': {unknown('joint', str(fault.joint), rig.joint_names)}"
            )


def with_stored_faults(rig: Rig, given: Sequence[str]) -> tuple[str, ...]:
    """Those that `rig` was set up with too, unless restated: two of friction would multiply."""

    def subject(text: str) -> object:
        fault = parse_fault(text)
        return fault.kind, fault.values.get("name"), fault.joints(rig), fault.at_s

    restated, stored = list(map(subject, given)), rig.unit.faults if rig.unit else ()
    return (*(each for each in stored if subject(each) not in restated), *given)


def check_latency(latency_ms: float) -> float:
    """Of the virtual USB adapter."""
    if not 0 <= latency_ms <= _MOST_LATENCY_MS:
        raise FaultError(
            f"the adapter latency must be 0 to {_MOST_LATENCY_MS} ms, got {latency_ms:g}"
        )
    return latency_ms


def _parse(text: str) -> Fault:
    name, *parts = (part.strip().lower() for part in text.split(","))
    name = name.replace("-", "_")
    if name not in KINDS:
        raise ValueError(unknown("kind", name, KINDS))
    kind = KINDS[name]
    given = _split(parts, name, kind)
    values: dict[str, float | str] = {}
    for key, rule in kind.keys.items():
        if key in given:
            values[key] = _value(key, given[key], rule)
        elif rule.required:
            raise ValueError(f"{name} needs {key}=, {_describe(rule)}")
        elif rule.default is not None:
            values[key] = rule.default
    fault = Fault(
        name,
        values,
        given.get("joint"),
        at_s=float(_value("at", given.get("at", "0"), _SECONDS)),
        for_s=float(_value("for", given["for"], _SECONDS)) if "for" in given else math.inf,
    )
    _check_combination(fault)
    return fault


def _split(parts: Iterable[str], name: str, kind: Kind) -> dict[str, str]:
    allowed = [*(["joint"] if kind.joint else []), *kind.keys, *kind.timing_keys]
    given: dict[str, str] = {}
    for part in filter(None, parts):
        key, _, value = (piece.strip() for piece in part.partition("="))
        if not value:
            hint = "; write decimals with a point" if key.isdigit() else ""
            raise ValueError(f"expected KEY=VALUE, got {part!r}{hint}")
        if key not in allowed:
            raise ValueError(unknown(f"{name} key", key, allowed))
        if key in given:
            raise ValueError(f"{key} appears twice")
        given[key] = value
    return given


def _value(key: str, text: str, rule: Number | Choice) -> float | str:
    if isinstance(rule, Choice):
        if text not in rule.options:
            raise ValueError(unknown(key, text, rule.options))
        return text
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not rule.lowest <= number <= rule.highest or (rule.whole and not number.is_integer()):
        raise ValueError(f"{key} must be {_describe(rule)}, got {text!r}")
    return number


def _describe(rule: Number | Choice) -> str:
    if isinstance(rule, Choice):
        return f"one of {', '.join(rule.options)}"
    return f"a {'whole ' if rule.whole else ''}number from {rule.lowest:g} to {rule.highest:g}"


def _check_combination(fault: Fault) -> None:
    if fault.for_s == 0:
        raise ValueError("for=0 would end it before it began")
    if fault.kind == "gain" and not fault.values:
        raise ValueError("gain needs at least one of p=, i= and d=")
    if fault.kind == "supply" and "variant" in fault.values and fault.at_s:
        raise ValueError("the servos' variant cannot change in mid-run; leave out variant= or at=")
    if fault.kind == "register":
        REGISTERS[str(fault.values["name"])].encode(int(fault.number("value")))
