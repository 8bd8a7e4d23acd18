"""A firmware that refuses reads past address 70 can still be driven, examined and tapped."""

import pytest
from doctor_bench import READS, Bench
from simulated_run import WIGGLE, Run

from so_bench.bus import registers as reg

STRICT = ["strict_reads", "strict_reads,reply=short"]


def test_telemetry_reads_end_at_address_70_whatever_their_length():
    bench = Bench("so101", "lost,rate=0.3")
    for _ in range(50):
        bench.simulated.bus.read_telemetry(range(1, 7))
    spans = {tuple(data[:2]) for _, instruction, data in bench.requests if instruction in READS}
    assert len(spans) > 2
    assert {address + count for address, count in spans} == {71}


@pytest.mark.parametrize("fault", STRICT)
def test_a_sweep_runs(fault):
    run = Run("so101", WIGGLE | {"settings": {"max_acceleration": 200}}, [fault])
    assert run.survey.settings.max_acceleration == (254,) * 6
    run.start().to_end().assert_parked()
    assert run.machine.failure is None
    assert run.column("valid").all()


@pytest.mark.parametrize("fault", STRICT)
def test_the_doctor_reads_every_setting(fault):
    found = Bench("so101", fault).examine()
    assert found.findings == []
    assert [servo[reg.MAX_ACCELERATION] for servo in found.servos] == [254] * 6


def test_settings_that_cannot_be_read_are_named():
    found = Bench("so101", "strict_reads,joint=elbow_flex,factory=refused").examine()
    assert [(each.kind, each.joint) for each in found.findings] == [
        ("no_factory_settings", "elbow_flex")
    ]
