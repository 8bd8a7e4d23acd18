"""Faults of the wire and the adapter, seen through the real Bus."""

import pytest
from virtual_bench import ELBOW, IDS, JAW, LIFT, PAN, Bench, packet

from so_bench.bus import registers as reg
from so_bench.bus.port import PortLostError, PortMissingError


def ticks(bench, count):
    """The duration in ms of each tick's write and read, and who answered, checked for freshness."""
    results = []
    for tick in range(count):
        start_ns = bench.simulation.now_ns()
        bench.bus.sync_write(reg.LED_MASK, dict.fromkeys(bench.ids, tick % 250))
        replies = bench.bus.sync_read(bench.ids, reg.LED_MASK.address, 15)
        for servo_id, reply in replies.items():
            table = bench.servos[servo_id - 1].table
            assert reply == (0, table[reg.LED_MASK.address :][:15])
        results.append(((bench.simulation.now_ns() - start_ns) / 1e6, set(replies)))
        bench.simulation.sleep_until(start_ns + 10_000_000)
    return results


@pytest.mark.parametrize(
    ("fault", "counter", "least_share"),
    [
        ("corrupt,rate=0.1", "corrupt", 0.85),
        ("drop,rate=0.1", "corrupt", 0.85),
        ("lost,rate=0.1", "lost", 0.85),
        ("late,rate=0.02", "stale", 0.7),
        ("late,rate=0.005,ms=300", "stale", 0.3),
        ("duplicate,rate=0.3", "stale", 0.95),
        ("collision,rate=0.1", "lost", 0.8),
    ],
)
def test_damaged_replies_are_counted_and_never_believed(fault, counter, least_share):
    arm = Bench("so101", fault)
    readings = sum(len(answered) for _, answered in ticks(arm, 250))
    assert readings >= least_share * 250 * 6
    assert getattr(arm.bus.stats, counter) > 10


@pytest.mark.parametrize("fault", ["echo", "noise,rate=0.1"])
def test_extra_bytes_cost_next_to_nothing(fault):
    arm = Bench("so101", fault)
    assert sum(len(answered) for _, answered in ticks(arm, 100)) >= 595
    assert any(len(arm.raw(packet(1, 0x01))) > 6 for _ in range(50))


def test_every_wire_fault_at_once_gives_no_wrong_value():
    kinds = ("corrupt", "drop", "lost", "duplicate", "noise", "collision")
    arm = Bench("so101", *kinds, "late,rate=0.005", "echo")
    assert sum(len(answered) for _, answered in ticks(arm, 500)) > 0.75 * 500 * 6


def test_corruption_can_follow_the_load():
    bench = Bench("pendulum", "corrupt,rate=0,per_amp=0.2", "blocked")
    ticks(bench, 50)
    assert bench.bus.stats.corrupt == 0
    bench.move_by(600)
    ticks(bench, 100)
    assert bench.bus.stats.corrupt > 20


def test_only_acknowledgements_can_be_late():
    bench = Bench("pendulum", "late,only=acks,rate=1")
    assert bench.set(reg.P_GAIN, 9) is None
    bench.sleep(0.05)
    assert bench.get(reg.P_GAIN) == 9
    assert bench.bus.stats.stale == 1


@pytest.mark.parametrize(
    ("fault", "remaining"),
    [
        ("silent,joint=shoulder_pan", {2, 3, 4, 5, 6}),
        ("silent,joint=gripper", {1, 2, 3, 4, 5}),
        ("chain,joint=elbow_flex", {1, 2}),
        ("silent,joint=all", set()),
    ],
)
def test_dead_servos_leave_100_hz_intact_and_are_heard_when_they_return(fault, remaining):
    arm = Bench("so101", f"{fault},at=0.095,for=1")
    results = ticks(arm, 130)
    assert [answered for _, answered in results[12:100]] == [remaining] * 88
    assert sum(duration_ms > 8 for duration_ms, _ in results) <= 2
    assert [answered for _, answered in results[-15:]] == [set(IDS)] * 15


def test_a_cable_can_part_beyond_an_angle_and_take_the_power_with_it():
    arm = Bench("so101", "chain,joint=shoulder_pan,beyond_deg=-20,power=lost")
    arm.move_by(300, wait_s=1)
    assert arm.answering() == set(IDS)
    arm.move_by(-1400, wait_s=2)
    assert arm.answering() == set()
    assert -85 < arm.degrees() < -20  # it coasts, but never reaches its goal


def test_a_servo_cut_off_from_the_bus_keeps_holding():
    bench = Bench("pendulum")
    bench.move_by(1024, wait_s=1)
    bench.inject("chain")
    assert bench.set(reg.TORQUE_ENABLE, 0) is None
    bench.sleep(1)
    assert bench.degrees() > 80


def test_a_slow_latency_timer_is_slow_but_loses_nothing():
    results = ticks(Bench("so101", "latency"), 30)
    assert all(16 < duration_ms < 20 and len(answered) == 6 for duration_ms, answered in results)


def test_two_servos_with_one_id_both_obey_and_garble_each_other():
    arm = Bench("so101", "duplicate_id")
    arm.set(reg.P_GAIN, 9, PAN)
    assert arm.servos.register(reg.P_GAIN)[:3] == [9, 9, 16]
    for _ in range(20):
        assert arm.answering() == set(IDS) - {PAN, LIFT}
    before = arm.bus.stats.corrupt
    assert arm.bus.read(PAN, 56, 15) is None
    assert arm.bus.stats.corrupt == before + 1


def test_a_servo_at_another_baud_rate_is_heard_only_there():
    arm = Bench("so101", "baud,joint=gripper,bps=38400")
    assert arm.answering() == set(IDS) - {JAW}
    arm.simulation.port.baud = 38400
    assert list(arm.bus.read_register(IDS, reg.BAUD_CODE).items()) == [(JAW, 7)]


def test_an_unplugged_adapter_returns_to_servos_that_held_on():
    arm = Bench("so101", "unplug,at=0.5,for=1", "torque_on")
    assert arm.answering() == set(IDS)
    arm.sleep(0.6)
    with pytest.raises(PortLostError):
        arm.answering()
    with pytest.raises(PortMissingError):
        arm.bus.reopen()
    arm.sleep(1)
    with pytest.raises(PortLostError):
        arm.answering()
    arm.bus.reopen()
    assert arm.get(reg.TORQUE_ENABLE, ELBOW) == 1
