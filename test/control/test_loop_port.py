"""A port that is lost, and who answers on it afterwards."""

import pytest
from simulated_run import WIGGLE

from so_bench.bus import registers as reg
from so_bench.control.guard import RefusedError
from so_bench.errors import BenchError

pytestmark = pytest.mark.guard


@pytest.mark.parametrize("is_active", [True, False])
def test_a_port_that_comes_back_is_read_and_not_written(pendulum, is_active):
    run = pendulum().start() if is_active else pendulum()
    run.wait(0.1).inject("unplug,for=0.4")
    assert run.wait(0.3).stops == ["port_lost"]
    with pytest.raises(RefusedError, match="still no reading"):
        run.machine.reset()
    assert run.writes_during(0.6) == []
    assert run.states[-1].valid.all()


@pytest.mark.parametrize(
    ("change", "stranger"),
    [
        (lambda run: run.inject("register,name=min_position,value=9"), "has min_position 9"),
        (lambda run: setattr(run.bench.port, "source", "hardware"), "was virtual, and is hardware"),
        (lambda run: run.inject("silent,joint=pendulum"), ""),
    ],
    ids=["other servos", "other source", "no answer"],
)
def test_a_port_stays_closed_unless_the_same_servos_answer(pendulum, change, stranger):
    run = pendulum().start()
    run.inject("unplug,for=0.1")
    change(run.wait(0.08))
    run.wait(0.4)
    assert ("other_rig" in run.stops) == bool(stranger)
    assert stranger in run.said("stop")
    with pytest.raises(BenchError):
        run.machine.release()
    assert (run.writes_during(0.1), run.torque) == ([], [1])


def test_a_servo_that_rebooted_gets_no_goal_which_would_switch_it_on(pendulum):
    run = pendulum().start()
    run.inject("brownout")
    run.until(lambda state: "servo_reset" in run.stops, 3)
    assert (run.writes_during(0.2), run.torque) == ([], [0])


def test_settings_that_a_lost_port_keeps_are_left_to_the_next_run(pendulum):
    run = pendulum(WIGGLE | {"settings": {"p": 8}}, rate_hz=10).start()
    run.inject("unplug")
    assert run.to_end(5).written(reg.P_GAIN) == [(8,)]
    assert "The next run will do it" in run.said("setting")
