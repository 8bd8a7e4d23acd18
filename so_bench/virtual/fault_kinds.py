"""Every kind of fault, what it does and the keys it takes. `so-bench virtual --help` lists them."""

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
    meaning: str = ""  # where the kind's effect does not explain the key


@dataclass(frozen=True)
class Kind:
    """What a kind of fault does, and what it accepts.

    Attributes:
        joint: who suffers it when no joint is named: "all", the "gripper", or the joint in
            that place, counting from 1. A rig's last joint stands in for one that it lacks. None
            takes no joint.
        timing: a "span" takes `at` and `for`, a "moment" only `at`. How the rig is found at the
            "start" takes neither.
    """

    effect: str
    keys: Mapping[str, Number | Choice] = field(default_factory=dict)
    joint: Literal["all", "gripper"] | int | None = "all"
    timing: Literal["span", "moment", "start"] = "span"
    needs: Literal["a gripper", "a pendulum", "a second servo", "a calibrated arm"] | None = None

    @property
    def timing_keys(self) -> tuple[str, ...]:
        return {"span": ("at", "for"), "moment": ("at",), "start": ()}[self.timing]


def _rate(default: float) -> Number:
    return Number(0, 1, default)


def _either(usual: str, *others: str, meaning: str = "") -> Choice:
    return Choice((usual, *others), usual, meaning=meaning)


_GAIN = Number(0, 254, whole=True)

_MECHANISM = {
    "friction": Kind("Multiplies all friction by scale.", {"scale": Number(0, 100, required=True)}),
    "payload": Kind(
        "Adds a mass at the tool tip.", {"kg": Number(0, 20, required=True)}, joint=None
    ),
    "backlash": Kind("Sets the gears' total play.", {"deg": Number(0, 30, required=True)}),
    "slip": Kind(
        "The horn slips, so the joint reads that much more than its link's angle. Goals are still "
        "reached, so only a touch sweep shows it.",
        {"deg": Number(-45, 45, 2)},
        joint=1,
        timing="moment",
    ),
    "blocked": Kind(
        "Puts an obstacle at that angle. Without deg, jams the joint where it is.",
        {"deg": Number(-360, 360)},
        joint=3,
    ),
    "object": Kind(
        "Puts an object in the jaw, once it has opened past that angle.",
        {"deg": Number(-10, 120, 15)},
        joint="gripper",
        needs="a gripper",
    ),
    "released": Kind(
        "Lets the pendulum go at that angle. Friction holds it up to about 10°.",
        {"deg": Number(-180, 180, 8)},
        joint=None,
        timing="moment",
        needs="a pendulum",
    ),
}

_POWER = {
    "supply": Kind(
        "Changes the supply from the servos' rated voltage. amps is its current limit (10, or 4 "
        "below 6 V), and ohms its resistance (0.12). Starting on 9.5 V or more brings 12 V "
        "servos, unless variant or the rig file says otherwise.",
        {
            "volts": Number(0, 25, required=True),
            "variant": Choice(("7v4", "12v")),
            "amps": Number(0.01, 100),
            "ohms": Number(0, 10),
        },
        joint=None,
    ),
    "no_power": Kind("The port opens, but the servo neither answers nor holds."),
    "brownout": Kind(
        "The servo reboots. It is silent for 0.8 s, and loses its torque and unsaved settings.",
        timing="moment",
    ),
    "hot": Kind("Sets the temperature.", {"celsius": Number(0, 120, 65)}, timing="moment"),
}

_SERVOS = {
    "overload": Kind(
        "Sets the overload flag, which caps the duty. Nothing clears it.", joint="gripper"
    ),
    "encoder": Kind("Sets the encoder's fault flag.", joint=3),
    "glitch": Kind(
        "A reading is wildly wrong, though its checksum is good.",
        {"signal": _either("any", "voltage", "temperature", "position"), "rate": _rate(0.01)},
    ),
    "gain": Kind(
        "Sets the gain registers. The factory's P is 32, and LeRobot's 16.",
        {"p": _GAIN, "i": _GAIN, "d": _GAIN},
    ),
    "voltage_limit": Kind(
        "Lowers the servo's maximum voltage, so that it flags a healthy supply.",
        {"volts": Number(0, 25, 4.5)},
        joint=3,
    ),
    "voltage_reading": Kind(
        "The servo measures that voltage, whatever its supply.",
        {"volts": Number(0, 25, 0)},
        joint=3,
    ),
    "strict_reads": Kind(
        "A read past address 70 gets no reply, or a short one. factory is whether addresses 80-86 "
        "can still be read alone. No real firmware is known to do this.",
        {"reply": _either("none", "short"), "factory": _either("readable", "refused")},
    ),
    "firmware": Kind(
        "The servo reports that version. The others have 3.10.",
        {"version": _either("3.9", "3.10")},
        joint=3,
        timing="start",
    ),
    "duplicate_id": Kind(
        "The servo takes that ID, by default its neighbour's. Both obey, and their replies "
        "overlap.",
        {"id": Number(0, 253, whole=True)},
        joint=2,
        needs="a second servo",
    ),
    "baud": Kind(
        "The servo listens at another baud rate.",
        {"bps": Choice(tuple(map(str, BAUD_RATES)), "500000")},
    ),
    "register": Kind(
        "Sets any register, as in name=homing_offset,value=0. A wrong name lists the right ones.",
        {
            "name": Choice(
                tuple(n for n, r in REGISTERS.items() if not 56 <= r.address < 80), required=True
            ),
            "value": Number(-32767, 65535, required=True, whole=True),
        },
    ),
    "torque_on": Kind(
        "The rig starts with torque on in that pose, as a killed program leaves it.",
        {"pose": _either("ready", "rest")},
        joint=None,
        timing="start",
    ),
}

_CALIBRATION = {
    "uncalibrated": Kind(
        "The servo has its factory settings, except for its ID.",
        timing="start",
        needs="a calibrated arm",
    ),
    "multi_turn": Kind(
        "The servo counts whole turns (Phase bit 4), and reads that many too far.",
        {"turns": Number(-6, 6, 1, whole=True)},
        joint=5,
        timing="start",
    ),
    "seam": Kind(
        "The encoder wraps from 4095 to 0 at that angle, which spoils an arm's calibration.",
        {"deg": Number(-180, 180, 45)},
        joint=1,
        timing="start",
    ),
    "zero_offset": Kind(
        "The joint reads that much more than its true angle.",
        {"deg": Number(-180, 180, 10)},
        joint=5,
        timing="start",
    ),
    "outside_limits": Kind(
        "The joint starts that far outside its position limits.",
        {"deg": Number(0.5, 45, 4)},
        joint=2,
        timing="start",
    ),
}

_WIRE = {
    "corrupt": Kind(
        "One byte of a reply is changed. Each ampere drawn adds per_amp to the rate.",
        {"rate": _rate(0.02), "per_amp": _rate(0)},
    ),
    "drop": Kind("One byte of a reply is missing.", {"rate": _rate(0.02)}),
    "noise": Kind("One to four stray bytes come before a reply.", {"rate": _rate(0.02)}),
    "lost": Kind("A whole reply is missing.", {"rate": _rate(0.02)}),
    "late": Kind(
        "A reply is delayed, and so are those behind it. only=acks spares replies with data.",
        {"rate": _rate(0.02), "ms": Number(0, 4000, 40), "only": Choice(("acks",))},
    ),
    "duplicate": Kind("A reply comes twice.", {"rate": _rate(0.02)}),
    "echo": Kind("The adapter echoes a request back.", {"rate": _rate(1)}, joint=None),
    "collision": Kind("A request is destroyed on the wire.", {"rate": _rate(0.02)}, joint=None),
    "silent": Kind("The servo neither hears nor answers, but keeps holding.", joint=3),
    "chain": Kind(
        "The cable into that servo breaks, which silences it and all after it. With beyond_deg, "
        "it is broken only while the joint is past that angle.",
        {"beyond_deg": Number(-360, 360), "power": _either("kept", "lost")},
        joint=4,
    ),
    "latency": Kind(
        "The adapter has an FTDI latency timer.", {"ms": Number(1, 255, 16)}, joint=None
    ),
    "unplug": Kind("The adapter is unplugged, so the port vanishes.", joint=None),
}

# Most defaults follow the firmware reimplementation 0o8o0-blip/sts3215-firmware. Against it:
# - torque_on: the bench notes in john-semple/GradientOS-feetech warn of the swing.
# - eeprom_writes: the register dump in commanderfun/STS3215 says that torque must be off.
# - current_sign: Feetech's SDK decodes a sign.
# - angle_bit: Waveshare's register map calls it "angle", and Feetech's table reserves it.
# - factory_writes: Feetech's table calls those addresses read-only.
# - return_delay: a comment in LeRobot gives 250 as the default; Feetech's table says it is unused.
# - broadcast_ping: Feetech's protocol manual forbids it on a shared bus.
# - mixed_firmware: LeRobot refuses mixed versions, and its users' reports conflict.
_DISPUTED = Kind(
    "Public sources disagree on these points. `so-bench doctor --probe` prints the values that "
    "match a real servo.",
    {
        "torque_on": _either(
            "hold",
            "swing",
            meaning="Torque without a goal holds the shaft, or swings it to the goal register, "
            "which is 0 after power-up.",
        ),
        "overload_clears": _either(
            "demand",
            "goal",
            "power",
            meaning="An overload clears once the servo stops pushing, on any new goal, or only "
            "on a power cycle.",
        ),
        "current": _either("supply", "winding", meaning="Which current the servo reports."),
        "current_sign": _either("none", "signed", meaning="Whether that current has a sign."),
        "eeprom_writes": _either("always", "torque_off", meaning="When EEPROM can be written."),
        "factory_writes": _either("allowed", "ignored", meaning="Writes to addresses 80-86."),
        "voltage_fault": _either(
            "flag", "unload", meaning="A voltage fault is only flagged, or also cuts the motor."
        ),
        "angle_bit": _either(
            "reserved",
            "used",
            meaning="Whether status bit 4 marks a goal outside the limits (our guess at its use).",
        ),
        "startup_force": _either(
            "byte", "word", meaning="With word, address 25 is the start-up force's high byte."
        ),
        "lock": _either("1", "0", meaning="The Lock register at power-up."),
        "defaults": _either(
            "dump",
            "waveshare",
            "table",
            meaning="Whose factory settings: a dump of new servos, Waveshare's or Feetech's table.",
        ),
        "return_delay": _either(
            "ignored", "used", meaning="Whether register 7 delays replies, by 500 µs when new."
        ),
        "broadcast_ping": _either(
            "staggered", "overlapping", meaning="How the replies to a broadcast ping arrive."
        ),
        "mixed_firmware": _either(
            "harmless", "garbles", meaning="Whether mixed versions garble one reply in ten."
        ),
        "loop_hz": _either(
            "1000", "1400", meaning="The control loop's rate. At 1400, D is weaker and I stronger."
        ),
    },
    joint=None,
    timing="start",
)

GROUPS = {
    "Mechanism": _MECHANISM,
    "Power and heat": _POWER,
    "Servos": _SERVOS,
    "Calibration": _CALIBRATION,
    "Wire and adapter": _WIRE,
    "Disputed firmware behaviour": {"disputed": _DISPUTED},
}
KINDS = {name: kind for group in GROUPS.values() for name, kind in group.items()}
