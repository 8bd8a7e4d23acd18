"""Both readings of each behaviour on which the public sources disagree."""

import pytest
from virtual_bench import Bench, packet

from so_bench.bus import registers as reg
from so_bench.virtual.fault_kinds import KINDS


def swings_on_torque_alone(bench):
    bench.set(reg.TORQUE_ENABLE, 1)
    bench.sleep(0.5)
    return bench.degrees() < -20


def reports_winding_current(bench):
    bench.move_by(1024, wait_s=1.5)
    reading = bench.telemetry()
    return reading.current_a > 2 * reading.duty


def signs_its_current(bench):
    bench.move_by(1024, wait_s=1.5)
    return bench.get(reg.PRESENT_CURRENT) < 0


def refuses_gains_under_torque(bench):
    bench.move_by(0)
    bench.set(reg.P_GAIN, 8)
    return bench.get(reg.P_GAIN) == 32


def refuses_factory_settings(bench):
    bench.set(reg.MAX_ACCELERATION, 254)
    return bench.get(reg.MAX_ACCELERATION) == 50


def unloads_on_voltage(bench):
    bench.inject("supply,volts=9")
    bench.move_by(512, wait_s=1)
    return bench.degrees() < 10


def flags_a_clamped_goal(bench):
    bench.set(reg.GOAL_POSITION, 5000)
    return bench.bus.ping(1) == 0x10


def takes_address_25_as_startup_force(bench):
    bench.inject("blocked")
    bench.set(reg.INTEGRAL_LIMIT, 2)
    bench.move_by(10, wait_s=0.3)
    return bench.telemetry().duty > 0.5


def delays_its_reply(bench):
    bench.bus.ping(1)
    return bench.simulation.now_ns() - bench.bus.last_request_ns > 1_500_000


def integrates_faster(bench):
    bench.inject("blocked")
    bench.inject("gain,p=0,d=0,i=10")
    bench.move_by(22, wait_s=1)
    return bench.telemetry().duty > 0.5


def garbles_a_broadcast_ping(bench):
    return len(bench.raw(packet(254, 0x01))) < 36


def garbles_with_mixed_firmware(bench):
    return any(len(bench.answering()) < 6 for _ in range(30))


CASES = {
    "torque_on=swing": swings_on_torque_alone,
    "current=winding": reports_winding_current,
    "current_sign=signed": signs_its_current,
    "eeprom_writes=torque_off": refuses_gains_under_torque,
    "factory_writes=ignored": refuses_factory_settings,
    "voltage_fault=unload": unloads_on_voltage,
    "angle_bit=used": flags_a_clamped_goal,
    "startup_force=word": takes_address_25_as_startup_force,
    "lock=0": lambda bench: bench.get(reg.LOCK) == 0,
    "defaults=waveshare": lambda bench: bench.get(reg.PROTECTION_CURRENT) == 500,
    "defaults=table": lambda bench: bench.get(reg.GOAL_TIME) == 1000,
    "return_delay=used": delays_its_reply,
    "loop_hz=1400": integrates_faster,
    "broadcast_ping=overlapping": garbles_a_broadcast_ping,
    "mixed_firmware=garbles": garbles_with_mixed_firmware,
}


@pytest.mark.parametrize("reading", CASES)
def test_a_behaviour_shows_only_under_its_reading(reading):
    rig = ["so101", "firmware"] if reading.startswith(("broadcast", "mixed")) else ["pendulum"]
    assert not CASES[reading](Bench(*rig))
    assert CASES[reading](Bench(*rig, f"disputed,{reading}"))


def test_every_dispute_has_a_case():
    tested_with_the_protections = {"overload_clears"}
    covered = {reading.split("=")[0] for reading in CASES} | tested_with_the_protections
    assert covered == set(KINDS["disputed"].keys)


def test_readings_from_several_faults_add_up():
    bench = Bench("pendulum", "disputed,lock=0", "disputed,defaults=table")
    assert (bench.get(reg.LOCK), bench.get(reg.PROTECTION_CURRENT)) == (0, 511)
