"""Everything that can be found wrong with a rig, how bad it is, and what to do about it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from so_bench.bus.registers import Register
from so_bench.state import Level

_INFO, _WARNING, _ERROR = Level.INFO, Level.WARNING, Level.ERROR
_BRLTTY = (
    "If the port appears and then vanishes, as on Ubuntu, brltty has taken the adapter for a "
    "braille display (`sudo dmesg | grep brltty` shows it). Unless you use one, run "
    "`sudo apt remove brltty` and plug the adapter in again."
)

# Scripts match on these names, so they never change.
KINDS: dict[str, tuple[Level, str]] = {
    "no_port": (
        _ERROR,
        (
            "Plug in the adapter with a USB cable that carries data, or name its device with "
            "--port. In a container, a virtual machine or WSL, pass the device through first. "
            + _BRLTTY
        ),
    ),
    "no_permission": (
        _ERROR,
        (
            "Join the group that owns the port, usually with `sudo usermod -aG dialout $USER`, "
            "then log out and in again."
        ),
    ),
    "port_busy": (
        _ERROR,
        "Stop that program: two programs on one bus garble each other's commands.",
    ),
    "port_lost": (_ERROR, "Check the USB cable, and try a socket without a hub. " + _BRLTTY),
    "no_power": (
        _ERROR,
        (
            "Switch on the servos' supply (USB alone does not power them). Check the cable to the "
            "first servo, and that the adapter's jumpers select USB."
        ),
    ),
    "other_baud": (
        _ERROR,
        (
            "Set the servo's baud rate with `lerobot-setup-motors` or Feetech's FD tool. If all "
            "servos share one rate, you can give it as `baud` in a rig file instead."
        ),
    ),
    "missing_servo": (
        _ERROR,
        (
            "Reseat its plugs and power-cycle it. Then try it alone on the adapter; if it still "
            "does not answer, replace it."
        ),
    ),
    "broken_chain": (_ERROR, "Reseat or replace that cable, with the power off."),
    "lone_arm_servo": (
        _WARNING,
        (
            "If it is in an arm, check the cable to the next servo and give --rig so101. If it is "
            "meant to be alone, give --rig pendulum."
        ),
    ),
    "duplicate_id": (
        _ERROR,
        (
            "New servos all have ID 1. Run `lerobot-setup-motors`, which has you connect them one "
            "at a time and gives each its own ID. If a servo's replies are garbled even when it "
            "is alone, replace its cable."
        ),
    ),
    "unexpected_id": (
        _WARNING,
        (
            "Change the servo's ID with `lerobot-setup-motors`, or give that ID as `servo_id` in "
            "a rig file."
        ),
    ),
    "lossy_bus": (
        _WARNING,
        (
            "Reseat each plug from the adapter to the first servo that loses replies, and keep "
            "the cables slack."
        ),
    ),
    "slow_latency_timer": (
        _WARNING,
        (
            "Set the adapter's latency timer to 1 ms, on Linux with `echo 1 | sudo tee "
            "/sys/bus/usb-serial/devices/ttyUSB0/latency_timer`. If your adapter has no such "
            "timer, plug it straight into the computer, with no hub or forwarded USB, or lower "
            "--rate."
        ),
    ),
    "echoing_adapter": (
        _INFO,
        (
            "Nothing to do for so-bench, which ignores the echo. LeRobot cannot, so it needs "
            "another adapter."
        ),
    ),
    "mixed_firmware": (
        _WARNING,
        (
            "Update all servos to the same firmware with Feetech's FD tool. LeRobot refuses mixed "
            "versions."
        ),
    ),
    "wrong_model": (
        _ERROR,
        (
            "Replace the servo. Or, if it is meant to be there, set `servo` in a rig file to its "
            "type, or to a servo file that describes it."
        ),
    ),
    "unstated_model": (
        _WARNING,
        "If that is right, give `servo: {name}` in a rig file, so that every command knows it.",
    ),
    "wrong_variant": (_WARNING, "Read the servo's label, and correct `servo` in the rig file."),
    "wrong_mode": (
        _ERROR,
        (
            "Connect to the arm once with LeRobot, which resets the mode, or set register 33 to 0 "
            "with Feetech's FD tool."
        ),
    ),
    "faulted_servo": (
        _ERROR,
        (
            "Free the joint, let the servo cool, and power-cycle it; replace it if the fault "
            "returns. While the fault lasts, LeRobot reports the servo as missing."
        ),
    ),
    "too_hot": (_ERROR, "Support the rig, switch the power off and let it cool."),
    "7v4_servo_on_12v": (
        _ERROR,
        (
            "Switch the power off now, and use a supply of 5 to {rated_v} V. Do not raise the "
            "servo's voltage limit."
        ),
    ),
    "supply_out_of_range": (_ERROR, "Switch the power off, and check the supply and its leads."),
    "odd_voltage_limit": (
        _WARNING,
        (
            "Read the servo's label. With Feetech's FD tool, set register 14 to {highest}, and "
            "register 15 to {lowest}."
        ),
    ),
    "odd_voltage_reading": (
        _WARNING,
        (
            "The fault is in this servo or its cable. With the power off, reseat its plugs or try "
            "it alone on the adapter. If the reading is still wrong, its voltage sensing is "
            "broken: replace the servo."
        ),
    ),
    "unsure_variant": (
        _WARNING,
        (
            "Read the servo's label. If it says {rated_v} V, switch the power off now and use a "
            "supply of 5 to {rated_v} V. So that you are not asked again, give {names} as `servo` "
            "in a rig file, or use Feetech's FD tool to set register 14 to {highest}."
        ),
    ),
    "assumed_variant": (
        _INFO,
        (
            "Read the servo's label before you connect more than {rated_v} V. For runs to use the "
            "right model and ratings, give {names} as `servo` in a rig file, or use Feetech's FD "
            "tool to set register 14 to {highest}."
        ),
    ),
    "leader_arm": (
        _WARNING,
        (
            "If this arm has a handle and a trigger, give the follower's port instead. A leader "
            "has weaker gears and another shape, so a sweep may overload it or hit the table."
        ),
    ),
    "odd_setting": (_WARNING, "Unless it was changed on purpose, {step}."),
    "no_factory_settings": (
        _WARNING,
        "Update its firmware with Feetech's FD tool, then check that it is still calibrated.",
    ),
    "lost_homing_offset": (
        _ERROR,
        (
            "If the arm's calibration file has the same offset, nothing was lost: give that file "
            "with --calibration. Otherwise write the file back to the servos, or calibrate again. "
            "This command does either: {calibrate}"
        ),
    ),
    "multi_turn": (
        _WARNING,
        (
            "Connect to the arm once with LeRobot 0.6 or later, or clear bit 4 of register 18 "
            "(Phase) with Feetech's FD tool. Then power-cycle the servo."
        ),
    ),
    "odd_phase": (_WARNING, "Set register 18 to 12 with Feetech's FD tool."),
    "torque_on": (
        _WARNING,
        (
            "A program ended without switching torque off. Support the rig, then power-cycle the "
            "servos."
        ),
    ),
    "eeprom_unlocked": (
        _INFO,
        (
            "Nothing to do: LeRobot leaves it unlocked, and so-bench locks it before changing a "
            "setting."
        ),
    ),
    "uncalibrated": (_ERROR, "Calibrate it with: {calibrate}"),
    "wrapped_calibration": (
        _ERROR,
        "Calibrate again, starting with every joint in the middle of its travel: {calibrate}",
    ),
    "bad_calibration": (_ERROR, "Calibrate again with: {calibrate}"),
    "doubtful_calibration": (
        _WARNING,
        (
            "Check the joint's zero with `so-bench doctor --watch`. If it is off, calibrate again "
            "with: {calibrate}"
        ),
    ),
    "calibration_mismatch": (
        _ERROR,
        (
            "Check that the file is this arm's. Leave out the file to use the calibration in the "
            "servos, or write the file to the servos with: {calibrate}"
        ),
    ),
    "outside_limits": (
        _WARNING,
        (
            "Move the joint towards the middle of its travel by hand. If it is there already, its "
            "limits (registers 9 and 11) are wrong: calibrate an arm again, or set a pendulum's "
            "limits to 0 and 4095."
        ),
    ),
}
PORT_KINDS = frozenset(("no_port", "no_permission", "port_busy", "port_lost"))


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong, or worth knowing."""

    kind: str
    level: Level
    text: str
    remedy: str
    servo_id: int | None = None
    joint: str | None = None
    register: int | None = None  # its address

    def as_json(self) -> dict[str, Any]:
        return vars(self) | {"level": self.level.name.lower()}


@dataclass(frozen=True)
class Subject:
    """The servo that a finding is about. Without an ID it is the bus or the rig as a whole."""

    servo_id: int | None = None
    joint: str | None = None

    def __str__(self) -> str:
        return f"{self.joint} (servo {self.servo_id})" if self.joint else f"servo {self.servo_id}"

    def finding(
        self,
        kind: str,
        text: str,
        *,
        fails: bool = False,
        register: Register | None = None,
        **blanks: str,
    ) -> Finding:
        """`fails` makes an error of what is usually a warning. `blanks` complete the remedy."""
        level, remedy = KINDS[kind]
        level, address = _ERROR if fails else level, register.address if register else None
        remedy = remedy.format(**blanks)
        return Finding(kind, level, text, remedy, self.servo_id, self.joint, address)


WHOLE = Subject()


def summarise(findings: Iterable[Finding]) -> list[str]:
    """A message for each remedy. What several servos have in common is said once."""
    groups: dict[str, dict[str, list[Finding]]] = {}
    for each in findings:
        predicate = each.text.removeprefix(str(Subject(each.servo_id, each.joint)))
        groups.setdefault(each.remedy, {}).setdefault(predicate, []).append(each)
    messages = []
    for remedy, alike in groups.items():
        sentences = []
        for first, *others in alike.values():
            sentences.append(first.text)
            if others:
                names = (each.joint or f"servo {each.servo_id}" for each in others)
                sentences.append(f"The same goes for {', '.join(names)}")
        messages.append(". ".join((*sentences, remedy.removesuffix("."))))
    return messages


def exit_code(findings: list[Finding]) -> int:
    """2 if the port could not be used, 1 if the rig failed, else 0."""
    if any(each.kind in PORT_KINDS for each in findings):
        return 2
    return int(any(each.level == _ERROR for each in findings))
