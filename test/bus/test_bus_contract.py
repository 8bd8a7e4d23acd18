"""What any bus of STS3215s must do: the virtual one, and the one at $SO_BENCH_PORT.

Nothing here moves a servo or outlasts a power cycle. The only setting touched, besides Lock, is
the LED mask, and both are put back.
"""

import os
import subprocess
import sys
import time

import pytest

from so_bench.bus import registers as reg
from so_bench.bus.bus import Bus

ABSENT_ID = 250


@pytest.fixture(scope="module", params=["virtual", "hardware"])
def port(request, tmp_path_factory):
    if request.param == "hardware":
        yield os.environ.get("SO_BENCH_PORT") or pytest.skip("set SO_BENCH_PORT to test hardware")
        return
    link = tmp_path_factory.mktemp("contract") / "port"
    command = [sys.executable, "-m", "so_bench.virtual", "--rig", "so101", "--link", link]
    with subprocess.Popen(command) as server:
        try:
            while not link.exists():
                assert server.poll() is None
                time.sleep(0.02)
            yield link
        finally:
            server.terminate()


@pytest.fixture
def bus(port):
    with Bus(port) as opened:
        yield opened


@pytest.fixture
def ids(bus):
    found = list(bus.read_register(range(1, 7), reg.ID, tries=5))
    assert found, "no servo answers at IDs 1-6"
    return found


@pytest.fixture
def led_masks(bus, ids):
    """The LED masks, made safe to write."""
    locks = bus.read_register(ids, reg.LOCK)
    bus.sync_write(reg.LOCK, dict.fromkeys(ids, 1))
    assert bus.read_register(ids, reg.LOCK) == dict.fromkeys(ids, 1)
    masks = bus.read_register(ids, reg.LED_MASK)
    yield masks
    bus.sync_write(reg.LED_MASK, masks)
    assert bus.read_register(ids, reg.LED_MASK) == masks
    bus.sync_write(reg.LOCK, locks)
    assert bus.read_register(ids, reg.LOCK) == locks


def persistently(action, is_complete=lambda result: result is not None):
    """A busy machine or a real wire may lose a reply; only a wrong one breaks the contract."""
    for _ in range(10):
        if is_complete(result := action()):
            return result
        time.sleep(0.05)
    pytest.fail(f"still incomplete: {result}")


def test_servos_answer_pings_and_absent_ones_do_not(bus, ids):
    assert all(persistently(lambda each=each: bus.ping(each)) < 0x40 for each in ids)
    assert bus.ping(ABSENT_ID) is None
    assert bus.read_table(ABSENT_ID) is None


def test_a_table_agrees_with_single_registers(bus, ids):
    table = bus.read_table(ids[0])
    assert len(table) == reg.TABLE_SIZE
    assert reg.MODEL.read_from(table) == reg.STS3215_MODEL
    for register in (reg.ID, reg.HOMING_OFFSET, reg.P_GAIN, reg.ACCELERATION_MULTIPLIER):
        assert bus.read_register(ids[:1], register) == {ids[0]: register.read_from(table)}


def test_telemetry_is_plausible(bus, ids):
    readings = persistently(lambda: bus.read_telemetry(ids), lambda got: len(got) == len(ids))
    for reading in readings.values():
        assert reading.velocity % 50 == 0
        assert abs(reading.duty) <= 1
        assert 4 <= reading.voltage_v <= 14
        assert 5 <= reading.temperature_c <= 75
        assert 0 <= reading.current_a < 3


@pytest.mark.parametrize("place", [0, 1, 6])
def test_an_absent_id_does_not_hide_the_others(bus, ids, place):
    asked = [*ids[:place], ABSENT_ID, *ids[place:]]
    replies = persistently(lambda: bus.sync_read(asked, 5, 1), lambda got: len(got) >= len(ids))
    assert {each: reply.data[0] for each, reply in replies.items()} == {each: each for each in ids}


def test_a_write_is_acknowledged_and_the_next_read_sees_it(bus, ids, led_masks):
    for value in (0x04, 0x24, 0x2C):
        assert persistently(lambda value=value: bus.write(ids[0], reg.LED_MASK, value)) < 0x40
        assert bus.read_register(ids[:1], reg.LED_MASK) == {ids[0]: value}


def test_a_sync_write_gives_each_servo_its_own_value(bus, ids, led_masks):
    values = {each: each for each in ids}
    bus.sync_write(reg.LED_MASK, values)
    assert bus.read_register(ids, reg.LED_MASK) == values


def test_reading_changes_nothing_and_survives_reopening(bus, ids):
    torque = bus.read_register(ids, reg.TORQUE_ENABLE)
    before_ns = time.monotonic_ns()
    bus.read_telemetry(ids)
    assert before_ns <= bus.last_request_ns <= time.monotonic_ns()
    bus.reopen()
    assert bus.read_register(ids, reg.TORQUE_ENABLE) == torque
