"""The virtual servos' side of the wire, byte for byte."""

import random

import pytest
from virtual_bench import IDS, Bench, packet

from so_bench.bus import registers as reg

ACK = bytes.fromhex("FF FF 01 02 00 FC")


@pytest.fixture
def one():
    return Bench("pendulum")


@pytest.fixture
def arm():
    return Bench("so101")


def test_ping_read_and_write_match_the_manual(one):
    assert one.raw("FF FF 01 02 01 FB") == ACK
    one.servos[0].recentre(1304)
    assert one.raw("FF FF 01 04 02 38 02 BE") == bytes.fromhex("FF FF 01 04 00 18 05 DD")
    assert one.raw("FF FF 01 09 03 2A 00 08 00 00 E8 03 D5") == ACK
    assert (one.get(reg.GOAL_POSITION), one.get(reg.GOAL_VELOCITY)) == (2048, 1000)


def test_a_held_write_waits_for_action(one):
    assert one.raw("FF FF 01 09 04 2A 00 08 00 00 E8 03 D4") == ACK
    assert (one.get(reg.WRITE_PENDING), one.get(reg.GOAL_POSITION)) == (1, 0)
    assert one.raw("FF FF FE 02 05 FA") == b""
    assert (one.get(reg.WRITE_PENDING), one.get(reg.GOAL_POSITION)) == (0, 2048)


def test_sync_write_matches_the_manual(arm):
    entries = "".join(f"0{each} 00 08 00 00 E8 03" for each in (1, 2, 3, 4))
    assert arm.raw(f"FF FF FE 20 83 2A 06 {entries} 58") == b""
    assert arm.servos.register(reg.GOAL_POSITION) == [2048] * 4 + [0] * 2
    assert arm.servos.register(reg.TORQUE_ENABLE) == [1] * 4 + [0] * 2


def test_sync_read_matches_the_manual(monkeypatch):
    arm = Bench("so101", "supply,volts=12")
    monkeypatch.setattr(random.Random, "gauss", lambda *_: 0.0)
    for index, (position, volts, celsius) in enumerate([(2048, 12.1, 30), (2047, 11.9, 35)]):
        arm.servos[index].recentre(position)
        sensors = arm.servos.sensors[index]
        sensors.voltage_v, sensors.temperature_c = volts, celsius
    assert arm.raw("FF FF FE 06 82 38 08 01 02 36") == bytes.fromhex(
        "FF FF 01 0A 00 00 08 00 00 00 00 79 1E 55 FF FF 02 0A 00 FF 07 00 00 00 00 77 23 53"
    )


def test_replies_take_wire_time_and_arrive_in_pieces(arm):
    port, pieces = arm.simulation.port, []
    start_ns = port.now_ns()
    port.write(bytes.fromhex("FF FF FE 0A 82 38 0F 01 02 03 04 05 06 19"))
    while sum(pieces) < 126:
        pieces.append(len(port.read(10**7)))
    assert pieces == [32, 32, 32, 30]
    assert port.now_ns() - start_ns == (14 + 126 + 5 * 3) * 10_000 + 1_000_000


def test_sync_read_answers_in_list_order_around_a_gap(arm):
    assert arm.raw(packet(254, 0x82, 5, 1, 4, 9, 2)) == packet(4, 0, 4) + packet(2, 0, 2)


@pytest.mark.parametrize(
    "request_bytes",
    [
        bytes.fromhex("FF FF 01 02 01 FA"),  # a bad checksum
        packet(2, 0x01),  # another servo
        packet(1, 0x02, 87, 1),  # past the table
        packet(1, 0x03, 42, 0xFF, 0xFF),  # two's complement -1
        packet(1, 0x77),
        packet(1, 0x02),
    ],
)
def test_requests_that_get_silence_do_no_harm(one, request_bytes):
    assert one.raw(request_bytes) == b""
    assert one.raw(packet(1, 0x01)) == ACK
    assert one.get(reg.TORQUE_ENABLE) == 0


def test_a_request_may_arrive_in_pieces_after_noise(one):
    assert one.raw("00 FF FF FF 01") == b""
    assert one.raw("02 01 FB") == ACK


def test_any_well_framed_request_leaves_the_rig_running(one):
    chance = random.Random(0)
    for _ in range(1500):
        code = chance.choice([1, 2, 3, 3, 3, 3, 4, 5, 6, 9, 10, 11, 0x82, 0x83])
        parameters = [chance.randrange(7, 95), *chance.randbytes(3)][: chance.randrange(5)]
        one.raw(packet(chance.choice([1, 254]), code, *parameters), 0.002)
    one.sleep(0.1)
    assert one.ids == list(one.bus.read_register([1], reg.ID, tries=5))
    assert abs(one.degrees()) < 1e4


def test_memory_is_bytes_and_a_read_past_its_end_comes_back_short(one):
    assert one.raw(packet(1, 0x02, 85, 4)) == packet(1, 0, 50, 1)  # 306, read as a word
    assert one.raw(packet(1, 0x03, 85, 254, 0)) == ACK
    assert one.get(reg.ACCELERATION_MULTIPLIER) == 0


def test_a_write_to_read_only_bytes_is_acknowledged_and_ignored(one):
    assert one.set(reg.MODEL, 1) == 0
    assert one.get(reg.MODEL) == 777


def test_a_new_id_is_acknowledged_under_the_old_one(one):
    assert one.raw(packet(1, 0x03, 5, 9)) == ACK
    assert (one.bus.ping(1), one.bus.ping(9)) == (None, 0)


def test_response_level_zero_answers_only_reads_and_pings(one):
    one.set(reg.RESPONSE_LEVEL, 0)
    assert one.raw(packet(1, 0x03, 21, 8)) == b""
    assert (one.bus.ping(1), one.get(reg.P_GAIN)) == (0, 8)


def test_a_broadcast_ping_is_staggered_by_id(arm):
    assert arm.raw(packet(254, 0x01)) == b"".join(packet(each, 0) for each in IDS)


@pytest.mark.parametrize(("lock", "after_reboot"), [(1, 32), (0, 8)])
def test_lock_decides_what_survives_a_reboot(one, lock, after_reboot):
    one.set(reg.LOCK, lock)
    one.set(reg.P_GAIN, 8)
    one.set(reg.ACCELERATION, 20)
    assert one.get(reg.P_GAIN) == 8
    assert one.raw(packet(1, 0x08), 0.7) == b""
    assert one.bus.ping(1) is None
    one.sleep(0.15)
    assert [one.get(r) for r in (reg.P_GAIN, reg.ACCELERATION, reg.LOCK)] == [after_reboot, 0, 1]


def test_restore_brings_back_the_backup_but_not_the_id(one):
    one.set(reg.P_GAIN, 8)
    assert one.raw(packet(1, 0x09)) == ACK
    one.set(reg.P_GAIN, 9)
    one.set(reg.ID, 7)
    assert one.raw(packet(7, 0x06)) == packet(7, 0)
    assert one.get(reg.P_GAIN, 7) == 8


@pytest.mark.parametrize(
    ("request_bytes", "position"),
    [(packet(1, 0x03, 40, 128), 2048), (packet(1, 0x0B), 2048), (packet(1, 0x0B, 0, 4), 1024)],
)
def test_recentring_is_saved_despite_the_lock(one, request_bytes, position):
    assert one.raw(request_bytes) == ACK
    assert one.get(reg.TORQUE_ENABLE) == 0
    one.raw(packet(1, 0x08), 1)
    assert one.get(reg.PRESENT_POSITION) == pytest.approx(position, abs=1)


def test_a_write_sent_while_replies_are_due_is_lost_and_garbles_them(arm):
    read, write = packet(254, 0x82, 5, 1, *IDS), packet(254, 0x83, 21, 1, 1, 99)
    clean = arm.raw(read)
    assert arm.raw(read + write) != clean
    assert arm.get(reg.P_GAIN) == 16
    assert arm.raw(write + read) == clean
    assert arm.get(reg.P_GAIN) == 99
