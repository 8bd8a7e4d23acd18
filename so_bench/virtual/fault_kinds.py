"""Every kind of fault and the keys it takes. docs/virtual.md says what each one does."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from so_bench.bus.registers import BAUD_RATES, REGISTERS


@dataclass(frozen=True)
class Number:
    """A numeric key. With no default it is simply absent, unless `required`."""

    lowest: float
    highest: float
    default: float | None = None
    required: bool = False
    whole: bool = False


@dataclass(frozen=True)
class Choice:
    """A key that takes one of a few words."""

    options: tuple[str, ...]
    default: str | None = None
    required: bool = False


@dataclass(frozen=True)
class Kind:
    """What a kind of fault accepts.

    Attributes:
        joint: who suffers it when no joint is named: "all", the "gripper", or the joint in
            that place, counting from 1. A rig's last joint stands in for one that it lacks. None
            takes no joint.
        timing: a "span" takes `at` and `for`, a "moment" only `at`. How the rig is found at the
            "start" takes neither.
    """

    keys: Mapping[str, Number | Choice] = field(default_factory=dict)
    joint: Literal["all", "gripper"] | int | None = "all"
    timing: Literal["span", "moment", "start"] = "span"
    needs: Literal["a gripper", "a pendulum", "a second servo", "a calibrated arm"] | None = None


def _rate(default: float) -> Number:
    return Number(0, 1, default)


def _either(usual: str, *others: str) -> Choice:
    return Choice((usual, *others), usual)


_GAIN = Number(0, 254, whole=True)

KINDS: dict[str, Kind] = {
    # Mechanics
    "friction": Kind({"scale": Number(0, 100, required=True)}),
    "payload": Kind({"kg": Number(0, 20, required=True)}, joint=None),
    "backlash": Kind({"deg": Number(0, 30, required=True)}),
    "slip": Kind({"deg": Number(-45, 45, 2)}, joint=1, timing="moment"),
    "blocked": Kind({"deg": Number(-360, 360)}, joint=3),
    "object": Kind({"deg": Number(-10, 120, 15)}, joint="gripper", needs="a gripper"),
    "released": Kind(
        {"deg": Number(-180, 180, 8)}, joint=None, timing="moment", needs="a pendulum"
    ),
    # Power and heat
    "supply": Kind(
        {
            "volts": Number(0, 25, required=True),
            "variant": Choice(("7v4", "12v")),
            "amps": Number(0.01, 100),
            "ohms": Number(0, 10),
        },
        joint=None,
    ),
    "no_power": Kind(),
    "brownout": Kind(timing="moment"),
    "hot": Kind({"celsius": Number(0, 120, 65)}, timing="moment"),
    # Servos
    "overload": Kind(joint="gripper"),
    "encoder": Kind(joint=3),
    "glitch": Kind(
        {"signal": _either("any", "voltage", "temperature", "position"), "rate": _rate(0.01)}
    ),
    "gain": Kind({"p": _GAIN, "i": _GAIN, "d": _GAIN}),
    "voltage_limit": Kind({"volts": Number(0, 25, 4.5)}, joint=3),
    "voltage_reading": Kind({"volts": Number(0, 25, 0)}, joint=3),
    "strict_reads": Kind(
        {"reply": _either("none", "short"), "factory": _either("readable", "refused")}
    ),
    "firmware": Kind({"version": _either("3.9", "3.10")}, joint=3, timing="start"),
    "duplicate_id": Kind({"id": Number(0, 253, whole=True)}, joint=2, needs="a second servo"),
    "baud": Kind({"bps": Choice(tuple(map(str, BAUD_RATES)), "500000")}),
    "register": Kind(
        {
            "name": Choice(
                tuple(n for n, r in REGISTERS.items() if not 56 <= r.address < 80), required=True
            ),
            "value": Number(-32767, 65535, required=True, whole=True),
        }
    ),
    "torque_on": Kind({"pose": _either("ready", "rest")}, joint=None, timing="start"),
    # Calibration
    "uncalibrated": Kind(timing="start", needs="a calibrated arm"),
    "multi_turn": Kind({"turns": Number(-6, 6, 1, whole=True)}, joint=5, timing="start"),
    "seam": Kind({"deg": Number(-180, 180, 45)}, joint=1, timing="start"),
    "zero_offset": Kind({"deg": Number(-180, 180, 10)}, joint=5, timing="start"),
    "outside_limits": Kind({"deg": Number(0.5, 45, 4)}, joint=2, timing="start"),
    # The wire and the adapter
    "corrupt": Kind({"rate": _rate(0.02), "per_amp": _rate(0)}),
    "drop": Kind({"rate": _rate(0.02)}),
    "noise": Kind({"rate": _rate(0.02)}),
    "lost": Kind({"rate": _rate(0.02)}),
    "late": Kind({"rate": _rate(0.02), "ms": Number(0, 4000, 40), "only": Choice(("acks",))}),
    "duplicate": Kind({"rate": _rate(0.02)}),
    "echo": Kind({"rate": _rate(1)}, joint=None),
    "collision": Kind({"rate": _rate(0.02)}, joint=None),
    "silent": Kind(joint=3),
    "chain": Kind({"beyond_deg": Number(-360, 360), "power": _either("kept", "lost")}, joint=4),
    "latency": Kind({"ms": Number(1, 255, 16)}, joint=None),
    "unplug": Kind(joint=None),
    # Where the public sources disagree. The first reading of each is the default.
    "disputed": Kind(
        {
            "torque_on": _either("hold", "swing"),
            "overload_clears": _either("demand", "goal", "power"),
            "current": _either("supply", "winding"),
            "current_sign": _either("none", "signed"),
            "eeprom_writes": _either("always", "torque_off"),
            "factory_writes": _either("allowed", "ignored"),
            "voltage_fault": _either("flag", "unload"),
            "angle_bit": _either("reserved", "used"),
            "startup_force": _either("byte", "word"),
            "lock": _either("1", "0"),
            "defaults": _either("dump", "waveshare", "table"),
            "return_delay": _either("ignored", "used"),
            "broadcast_ping": _either("staggered", "overlapping"),
            "mixed_firmware": _either("harmless", "garbles"),
            "loop_hz": _either("1000", "1400"),
        },
        joint=None,
        timing="start",
    ),
}
