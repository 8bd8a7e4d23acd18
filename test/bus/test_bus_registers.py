import csv
import struct

import numpy as np
import pytest

from so_bench.bus import registers as reg
from so_bench.bus.telemetry import decode_telemetry


@pytest.mark.parametrize(
    ("register", "value", "data"),
    [
        (reg.PRESENT_POSITION, 1304, "18 05"),
        (reg.PRESENT_VELOCITY, -50, "32 80"),
        (reg.GOAL_POSITION, -5, "05 80"),
        (reg.HOMING_OFFSET, -2047, "ff 0f"),
        (reg.PRESENT_LOAD, -18, "12 04"),
        (reg.MAX_ACCELERATION, 254, "fe"),
    ],
)
def test_values_are_sign_magnitude_and_low_byte_first(register, value, data):
    assert register.encode(value) == bytes.fromhex(data)
    assert register.decode(bytes.fromhex(data)) == value


@pytest.mark.parametrize("register", reg.REGISTERS.values(), ids=reg.REGISTERS)
def test_a_register_takes_its_whole_range_and_nothing_else(register):
    for value in (register.minimum, 0, np.int64(1), register.maximum):
        assert register.decode(register.encode(value)) == value
    for value in (register.minimum - 1, register.maximum + 1, 0.5, float("nan")):
        with pytest.raises(ValueError, match=register.name):
            register.encode(value)


def test_registers_do_not_overlap():
    places = [r.address + k for r in reg.REGISTERS.values() for k in range(r.size)]
    assert len(places) == len(set(places))
    assert max(places) == reg.TABLE_SIZE - 1


def test_a_dump_is_read_by_address_and_a_short_one_is_refused():
    table = bytes(range(reg.TABLE_SIZE))
    assert [r.read_from(table) for r in (reg.P_GAIN, reg.D_GAIN, reg.I_GAIN)] == [21, 22, 23]
    assert reg.LOCK.read_from(table[40:], start=40) == 55
    with pytest.raises(ValueError, match="model"):
        reg.MODEL.read_from(table[:4])
    with pytest.raises(ValueError, match="model"):
        reg.MODEL.read_from(table[40:], start=40)


def test_telemetry_is_decoded_to_units():
    reading = decode_telemetry(bytes.fromhex("0008 3280 c804 79 1e 00 21 01 0a80 6480"))
    status = reg.Status.VOLTAGE | reg.Status.OVERLOAD
    assert reading == (2048, -50, 0.2, 12.1, 30, status, True, -10, pytest.approx(0.65))


@pytest.fixture(scope="module")
def real_rows(data_dir):
    """Goal, reading, and the next reading, from the logs of Robonine's backlash stand."""
    rows = []
    for path in (data_dir / "raw_registers").glob("*.csv"):
        with path.open() as file:
            lines = list(csv.DictReader(file)) if "3250" not in path.name else []
        for servo in range(1, 7):
            keys = ("pos", "speed", "load", "temp", "status", "moving", "current", "target pos")
            words = [
                [int(line[f"{key} ({servo})"]) for key in keys]
                for line in lines
                if line.get(f"pos ({servo})")
            ]
            readings = [decode_telemetry(struct.pack("<3HxBxBBxxH", *w[:-1])) for w in words]
            rows += zip([w[-1] for w in words], readings, readings[1:], strict=False)
    return rows


def test_real_velocity_has_the_sign_of_the_motion(real_rows):
    fast = [(now, later) for _, now, later in real_rows if abs(now.velocity) >= 500]
    agreeing = [now.velocity * (later.position - now.position) > 0 for now, later in fast]
    assert {now.velocity > 0 for now, _ in fast} == {True, False}
    assert np.mean(agreeing) > 0.9
    assert all(now.velocity % 50 == 0 and abs(now.velocity) < 3500 for _, now, _ in real_rows)


def test_real_duty_pushes_towards_the_goal(real_rows):
    held = [
        (goal - now.position, now.duty)
        for goal, now, _ in real_rows
        if not now.moving and now.velocity == 0 and 3 <= abs(goal - now.position) <= 20
    ]
    assert len(held) > 200
    assert np.mean([error * duty > 0 for error, duty in held]) > 0.98


def test_real_current_at_a_standstill_is_the_supply_s_and_not_the_winding_s(real_rows):
    stall_a = 2.7
    held = [now for _, now, _ in real_rows if now.velocity == 0 and 0.04 <= abs(now.duty) < 0.1]
    measured_a = np.mean([now.current_a for now in held])
    assert measured_a == pytest.approx(np.mean([stall_a * now.duty**2 for now in held]), rel=0.5)
    assert measured_a < 0.1 * np.mean([stall_a * abs(now.duty) for now in held])
