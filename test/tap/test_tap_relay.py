"""What the client and the wire see of the tap."""

import random

import numpy as np
import pytest
from tapped_bench import (
    IDS,
    MS,
    READ_POSITIONS,
    Tapped,
    ask,
    frame,
    goal_write,
    requests_in,
    teleoperate,
)

from so_bench.bus import registers as reg
from so_bench.bus import requests
from so_bench.bus.servo_side.request_parser import Instruction
from so_bench.rig.load import load_rig
from so_bench.virtual.simulated import simulated_bus

READ_MODELS = requests.sync_read(IDS, reg.MODEL.address, 2)


def converse(port):
    """Every kind of request, at uneven times. No answer depends on when it is asked."""
    chance, answers = random.Random(1), []
    script = [
        (requests.ping(3), 6),
        (frame(254, Instruction.PING), 36),
        (requests.ping(9), 6),
        (READ_MODELS, 48),
        (requests.write(2, reg.P_GAIN.address, b"\x14"), 6),
        (requests.read(2, 0, 40), 46),
        (requests.read(4, 80, 20), 13),
        (b"\x00\x13" + requests.ping(1), 6),
        (requests.ping(1)[:-1] + b"\x00", 6),
        *((requests.sync_read(IDS, 0, length), 6 * (length + 6)) for length in range(15, 20)),
    ]
    for request, byte_count in script * 4:
        answers.append(ask(port, request, byte_count))
        port.sleep_until(port.now_ns() + round(chance.uniform(0, 45) * MS))
        answers.append(port.read(0))
    return answers


@pytest.mark.parametrize("faults", [(), ("latency",), ("overload",)])
def test_the_client_gets_the_same_bytes_and_the_tap_only_reads(faults):
    tapped = Tapped(*faults)
    assert converse(tapped) == converse(simulated_bus(load_rig("so101"), faults).port)

    theirs, ours = b"".join(tapped.written), b""
    for data in tapped.adapter.sent:
        if theirs.startswith(data):
            theirs = theirs.removeprefix(data)
        else:
            ours += data
    assert theirs == b""
    assert {each.instruction for each in requests_in(ours)} == {
        Instruction.READ,
        Instruction.SYNC_READ,
    }
    assert tapped.wire.collisions == 0
    assert len(tapped.states) > 15
    assert all(state.valid.all() for state in tapped.states)


@pytest.mark.parametrize(("rate_hz", "thinking_ms"), [(60, 0), (30, 0), (100, 0), (30, 12)])
def test_a_steady_client_never_waits_and_each_goal_is_followed_by_a_poll(rate_hz, thinking_ms):
    tapped = Tapped()
    reads = teleoperate(tapped, 60, rate_hz, thinking_ms)[5:]
    direct_ms = teleoperate(simulated_bus(load_rig("so101")).port, 1)[0][1]

    assert [(len(data), took_ms) for data, took_ms in reads] == [(48, direct_ms)] * len(reads)
    assert tapped.wire.collisions == 0
    delays_ns = [s.time_ns - write.time_ns for s in tapped.states for write in s.writes]
    assert len(delays_ns) == 60
    assert max(delays_ns[5:]) < 0.5 * MS


def test_writes_to_other_servos_on_the_bus_cause_no_read_back():
    def table_reads(ids):
        tapped = Tapped(rig="pendulum")
        for _ in range(10):
            tapped.write(
                requests.sync_write(reg.GOAL_VELOCITY.address, dict.fromkeys(ids, b"\1\0"))
            )
            tapped.sleep(0.05)
        sent = requests_in(b"".join(tapped.adapter.sent))
        return sum(each.instruction == Instruction.READ for each in sent)

    assert table_reads([7, 8, 9]) <= 3 < table_reads([1])


def test_without_a_client_it_polls_at_the_set_rate():
    tapped = Tapped(rate_hz=50)
    tapped.sleep(1)
    intervals_ms = np.diff([state.time_ns for state in tapped.states]) / MS
    assert intervals_ms == pytest.approx([20] * 49, abs=2.5)


def test_requests_that_arrive_during_a_poll_wait_for_it_and_keep_their_spacing():
    tapped = Tapped(rig="pendulum")
    tapped.sleep_until(tapped.now_ns() + MS // 10)
    assert len(tapped.adapter.sent) == 1
    for gain in (20, 21):
        tapped.write(requests.write(1, reg.P_GAIN.address, bytes([gain])))
        tapped.sleep(0.0005)
    assert len(tapped.adapter.sent) == 1
    tapped.sleep(0.01)

    assert tapped.read(0) == frame(1, 0) * 2
    assert tapped.wire.collisions == 0
    assert tapped.bench.servos.register(reg.P_GAIN) == [21]


@pytest.mark.parametrize(
    "fault", ["late,rate=1,ms=30", "duplicate,rate=1", "corrupt,rate=1", "drop,rate=1", "echo"]
)
@pytest.mark.parametrize(
    "request_", [READ_MODELS, requests.sync_read(IDS, 0, 16)], ids=["short", "as long as ours"]
)
def test_no_byte_of_a_poll_reaches_the_client_whatever_befalls_it(fault, request_):
    tapped = Tapped()
    clean = ask(tapped.bench.port, request_, 1000)
    tapped.bench.inject(f"{fault},for=0.003")
    tapped.bench.sleep(0.002)
    tapped.sleep(0.0001)  # the poll goes out, and meets the fault
    tapped.bench.sleep(0.001)

    assert ask(tapped, request_, 1000) == clean
    assert tapped.wire.collisions == 0


def test_a_silent_servo_costs_neither_the_others_their_rate_nor_the_client_its_time():
    tapped = Tapped()
    tapped.bench.inject("silent,joint=gripper")
    tapped.sleep(1)
    assert len(tapped.states) > 90
    assert tapped.states[-1].valid.tolist() == [True] * 5 + [False]
    assert [event.data["cause"] for event in tapped.events("warning")] == ["silence"]
    assert ask(tapped, requests.ping(1), 6, timeout_ms=8) == frame(1, 0)


def test_a_client_that_never_pauses_still_leaves_a_few_ticks():
    tapped = Tapped()
    reads = teleoperate(tapped, 500, rate_hz=1e6)
    assert {len(data) for data, _ in reads} == {48}
    assert 4 <= len(tapped.states) <= 7
    assert tapped.wire.collisions == 0
    assert not tapped.events("crowded")
    teleoperate(tapped, 2500, rate_hz=1e6)
    assert len(tapped.events("crowded")) == 1


def test_a_client_that_is_often_short_of_time_still_gets_a_poll_after_each_goal():
    """As when LeRobot reads a leader arm, and now and then a camera, before it writes."""
    tapped, chance, reads = Tapped(), random.Random(0), []
    for _ in range(200):
        reads += teleoperate(tapped, 1, 60, chance.choice([3, 4, 5, 7, 8, 10]))
    direct_ms = teleoperate(simulated_bus(load_rig("so101")).port, 1)[0][1]

    assert sum(bool(state.writes) for state in tapped.states) > 190
    assert max(took_ms for _, took_ms in reads[5:]) < direct_ms + 1
    assert tapped.wire.collisions == 0


def test_a_crash_in_mid_frame_moves_nothing_and_the_next_client_starts_clean():
    tapped = Tapped()
    tapped.write(READ_POSITIONS + goal_write({1: 3000})[:-2])
    tapped.relay.client_left()
    tapped.sleep(0.1)

    assert tapped.read(0) == b""
    assert tapped.bench.servos.register(reg.TORQUE_ENABLE) == [0] * 6
    assert all(state.valid.all() for state in tapped.states)
    assert ask(tapped, requests.ping(2), 7) == frame(2, 0)


def test_a_frame_written_in_two_halves_is_not_split_by_a_poll():
    tapped = Tapped()
    tapped.write(READ_MODELS[:5])
    tapped.sleep(0.025)
    assert len(ask(tapped, READ_MODELS[5:], 48)) == 48


def test_the_port_follows_the_clients_baud_rate_and_returns_to_the_servos_own():
    tapped = Tapped(rig="pendulum")
    assert tapped.bus.write(1, reg.BAUD_CODE, 1) == 0
    tapped.baud = 500_000
    assert tapped.bus.ping(1) == 0
    tapped.baud = 57_600
    assert tapped.bus.ping(1) is None
    ticks = len(tapped.states)
    tapped.sleep(0.3)
    assert len(tapped.states) == ticks

    tapped.relay.client_left()
    tapped.sleep(0.1)
    assert tapped.adapter.baud == 500_000
    assert tapped.states[-1].valid.all()


@pytest.mark.parametrize("fault", ["corrupt", "drop", "lost", "noise", "duplicate", "late,ms=20"])
def test_on_a_bad_wire_the_client_hears_only_its_own_replies(fault):
    tapped = Tapped(f"{fault},rate=0.02")
    heard = b"".join(data for data, _ in teleoperate(tapped, 100))
    # A reply is shaped like a request, with its error byte for the instruction.
    assert {len(reply.parameters) for reply in requests_in(heard)} == {2}
    assert len(heard) <= 100 * 48 * 1.05
    assert len(tapped.states) > 70
