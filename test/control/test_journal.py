"""What the next run puts back after a killed one, and what it leaves alone."""

import json

from simulated_run import WIGGLE, Run

from so_bench.bus import registers as reg
from so_bench.control.journal import state_dir

LEROBOT_LEFT = ["register,name=lock,value=0", "register,name=acceleration,value=254"]


def killed_run(**settings):
    return Run("so101", WIGGLE | {"settings": settings}, LEROBOT_LEFT).start().wait(0.05)


def after(killed):
    """The registers once the next run has taken over and ended."""
    run = Run(bench=killed.bench).start("unfolding").wait(0.05).interrupt()
    assert list(state_dir().iterdir()) == []
    return run.registers()


def test_a_setting_that_another_program_changed_since_is_left_alone():
    killed = killed_run(p=24, acceleration=50)
    killed.bench.bus.write(3, reg.P_GAIN, 20)
    assert after(killed) == killed.found | {"p_gain": [16, 16, 20, 16, 16, 16]}


def test_nothing_is_put_back_after_a_power_cycle():
    killed = killed_run(p=24, acceleration=0)  # 0 is also what a servo starts with
    killed.bench.servos.mechanics.plant.start_at(killed.rest_rad)
    killed.inject("brownout")
    killed.bench.sleep(1.5)
    restarted = killed.registers()
    assert (restarted["lock"], restarted["acceleration"]) == ([1] * 6, [0] * 6)
    assert after(killed) == restarted


def test_an_acceleration_that_its_cap_cut_is_put_back():
    killed = killed_run(max_acceleration=100)
    assert killed.registers()["acceleration"] == [100] * 6
    assert after(killed) == killed.found


def test_a_journal_that_holds_only_the_originals_is_honoured():
    killed = killed_run(p=24)
    (path,) = state_dir().iterdir()
    original = {"lock": [0] * 6, "p": [16] * 6}
    rest_counts = json.loads(path.read_text())["rest_counts"]
    entry = {"format": 1, "original": original, "rest_counts": rest_counts, "zero_count": None}
    path.write_text(json.dumps(entry))
    assert after(killed) == killed.found
