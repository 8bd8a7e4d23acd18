"""Experiments on the registers and the wire, in which nothing turns."""

from collections.abc import Iterator

from so_bench.bus import registers as reg
from so_bench.bus.parser import ReplyParser
from so_bench.bus.requests import BROADCAST_ID
from so_bench.bus.timing import ask_raw, slot_bytes
from so_bench.doctor.examine import Examination
from so_bench.doctor.probe.shaft import Reading, Shaft
from so_bench.doctor.quality import round_trip_ns

_BROADCAST_PING = bytes.fromhex("ff ff fe 02 01 fe")
_DEFAULTS = {310: "dump", 500: "waveshare", 511: "table"}  # by protection current
_LONG_DELAY = 250  # 2 µs
_LONG_DELAY_NS = 500_000
_GARBLING_LOSS = 0.02
_TRIES = 3


def as_found(found: Examination, shaft: Shaft) -> Iterator[Reading]:
    servo = shaft.servo
    yield Reading(
        "lock",
        str(servo[reg.LOCK]),
        "as found; this is the default only if the servo was just switched on",
    )
    current = servo[reg.PROTECTION_CURRENT]
    evidence = f"protection current {current}, homing offset {servo[reg.HOMING_OFFSET]}"
    yield Reading("defaults", _DEFAULTS.get(current), evidence)
    if len({each.firmware for each in found.servos}) > 1 and found.quality:
        loss = found.quality.loss_rate
        value = "garbles" if loss > _GARBLING_LOSS else "harmless"
        yield Reading("mixed_firmware", value, f"{100 * loss:.1f} % of replies lost")
    else:
        yield Reading("mixed_firmware", None, "needs servos with different firmware versions")


def shared_wire(found: Examination, shaft: Shaft) -> Iterator[Reading]:
    servo_id, port = shaft.servo.servo_id, shaft.port
    absent = max(set(range(BROADCAST_ID)) - found.scan.heard.keys())
    answered = sum(
        servo_id in shaft.bus.sync_read([absent, servo_id], reg.ID.address, 1)
        for _ in range(_TRIES)
    )
    evidence = f"answered {answered} of {_TRIES} times behind the absent ID {absent}"
    yield Reading("sync_read_gap", "skipped" if answered else "blocks", evidence)

    ids = {servo.servo_id for servo in found.servos}
    if len(ids) < 2:
        yield Reading("broadcast_ping", None, "needs two servos")
        return
    intact: set[int] = set()
    for _ in range(_TRIES):
        heard = ask_raw(port, _BROADCAST_PING, (max(ids) + 2) * slot_bytes(0))
        frames = ReplyParser(lambda each, length: each in ids and not length).feed(heard)
        intact |= {frame.servo_id for frame in frames}
    value = "staggered" if intact == ids else "overlapping"
    yield Reading("broadcast_ping", value, f"{len(intact)} of {len(ids)} replies came intact")


def return_delay(shaft: Shaft) -> Iterator[Reading]:
    trips_ns = []
    for delay in (0, _LONG_DELAY):
        with shaft.settings({reg.RETURN_DELAY: delay}):
            trips_ns.append(round_trip_ns(shaft.port, shaft.bus, shaft.servo.servo_id, count=40))
    short_ns, long_ns = trips_ns
    if short_ns is None or long_ns is None:
        yield Reading("return_delay", None, "no replies to time")
        return
    added_ns = long_ns - short_ns
    value = "used" if added_ns > _LONG_DELAY_NS / 2 else "ignored"
    yield Reading("return_delay", value, f"asking for 500 µs added {added_ns / 1e3:.0f} µs")


def writable_areas(shaft: Shaft) -> Iterator[Reading]:
    guard = shaft.guard
    for point, register, values, is_powered in (
        ("factory_writes", reg.MAX_ACCELERATION, ("ignored", "allowed"), False),
        ("eeprom_writes", reg.PROTECTION_TIME, ("torque_off", "always"), True),
    ):
        if is_powered:
            shaft.engage()
        original = guard.original(register)
        is_taken = guard.try_setting(register, 49 if original == 50 else 50)
        guard.release()
        guard.set(register, original)
        evidence = (
            f"address {register.address} {'took' if is_taken else 'ignored'} a write with torque "
            f"{'on' if is_powered else 'off'}"
        )
        yield Reading(point, values[is_taken], evidence)
