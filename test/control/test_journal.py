"""What the next run puts back after a killed one, and what it leaves alone."""

import json

import pytest
from simulated_run import WIGGLE, CoarseRun

from so_bench.bus import registers as reg
from so_bench.control.journal import state_dir
from so_bench.errors import FileError

LEROBOT_LEFT = ["register,name=lock,value=0", "register,name=acceleration,value=254"]


def killed_run(**settings):
    return CoarseRun("so101", WIGGLE | {"settings": settings}, LEROBOT_LEFT).start().wait(0.05)


def after(killed):
    """The registers once the next run has taken over and ended."""
    run = CoarseRun(bench=killed.bench).start("unfolding").wait(0.05).interrupt()
    assert list(state_dir().iterdir()) == []
    return run.registers()


@pytest.mark.guard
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


def test_the_next_run_undoes_what_a_killed_one_left():
    sweep = WIGGLE | {"settings": {"p": 24, "acceleration": 50}}
    killed = CoarseRun("so101", sweep, ["register,name=lock,value=0"]).start().wait(0.1)
    assert killed.registers() != killed.found
    after = CoarseRun(bench=killed.bench)
    assert "did not end cleanly" in after.survey.warnings[0]
    after.start().interrupt()
    killed.assert_parked()
    assert list(state_dir().iterdir()) == []


@pytest.mark.guard
def test_a_setting_that_could_not_be_put_back_is_left_for_the_next_run(pendulum):
    run = pendulum(WIGGLE | {"settings": {"p": 24}}, LEROBOT_LEFT).start()
    run.lose_writes(reg.P_GAIN).to_end()
    assert run.registers()["lock"] == [1]  # or a later write would be stored for good
    del run.bench.bus.sync_write
    assert pendulum(bench=run.bench).start().interrupt().registers() == run.found


@pytest.mark.guard
@pytest.mark.parametrize("port", ["simulated-port", None])
def test_settings_are_put_back_without_a_journal_on_disk(pendulum, port):
    state_dir().parent.write_text("a file, where the folder should be")
    run = pendulum(WIGGLE | {"settings": {"p": 24}}, port=port).start().to_end()
    assert run.written(reg.P_GAIN) == [(24,), tuple(run.found["p_gain"])]
    assert ("power-cycle the rig" in run.said("journal")) == (port is not None)


@pytest.mark.guard
def test_a_damaged_journal_is_refused_with_the_way_out(pendulum):
    killed = pendulum().start()
    (path,) = state_dir().iterdir()
    path.write_text("{")
    with pytest.raises(FileError, match="Delete that file and power-cycle"):
        pendulum(bench=killed.bench)
