"""`so-bench setup`: what it stores, what it refuses, and how it resumes."""

import json
import logging
import signal
from pathlib import Path

import pytest
from setting_up import WORN, set_up_quickly, store_arm

from so_bench import api, locks
from so_bench.errors import BenchError
from so_bench.rig.load import load_rig
from so_bench.rig.stored import rigs_folder, stored_names
from so_bench.setup.draft import Draft


def test_it_stores_a_model_that_is_better_on_runs_that_it_was_not_fitted_to(finished):
    assert finished["after"]["mae_deg"] < 0.8 * finished["before"]["mae_deg"]
    assert (finished["name"], finished["source"], finished["earlier"]) == ("worn", "virtual", None)
    folder = Path(finished["folder"])
    assert sorted(each.name for each in folder.iterdir()) == [
        *("baseline.yaml", "gate_1", "gate_2", "gate_3", "identify", "model.json", "rig.json")
    ]
    assert not list(folder.parent.glob(".unfinished/*"))


@pytest.mark.parametrize(
    "name", ["so101", "SO-100", "so101_follower", "", "..", "../up", "a/b", ".x", "a b", "x" * 300]
)
def test_a_shipped_or_unsafe_name_is_refused(cli, name):
    code, out, _ = cli("setup", name, "--rig", "so101", "--json")
    assert code == 2
    assert ("shipped rig" if name.lower().startswith("so") else "cannot name") in out
    assert not rigs_folder().exists()


def test_a_folder_that_cannot_be_written_is_refused_before_any_run(cli):
    rigs_folder().parent.mkdir(parents=True)
    rigs_folder().touch()
    code, _, err = cli("setup", "mine", "--rig", "so101")
    assert (code, "XDG_CONFIG_HOME" in err) == (2, True)


def test_a_name_is_set_up_by_one_process_at_a_time(cli):
    with locks.holding(str(rigs_folder() / "mine")):
        code, _, err = cli("setup", "mine", "--rig", "so101")
    assert (code, "another setup of mine" in err) == (2, True)


class FirstStepError(Exception):
    pass


def first_step(*arguments, **options):
    def progress(title, _share):
        if title != "inspecting":
            raise FirstStepError(title)

    with pytest.raises(FirstStepError) as raised:
        set_up_quickly(*arguments, progress, **options)
    return str(raised.value)


def test_it_resumes_after_ctrl_c_but_only_on_the_same_arm(worn, files, caplog):
    model = (worn / "model.json").read_text()
    pressed = []

    def press_in_second_run(title, share):
        if title.startswith("2/6") and share > 0.1 and not pressed:
            pressed.append(signal.raise_signal(signal.SIGINT))

    with pytest.raises(KeyboardInterrupt):
        set_up_quickly("worn", files, press_in_second_run)
    assert (worn / "model.json").read_text() == model

    caplog.set_level(logging.INFO, "so_bench")
    assert first_step("worn", files, fault=("backlash,deg=2",)).startswith("1/6")
    assert "another arm" in caplog.text
    assert first_step("worn", files).startswith("2/6")
    assert first_step("worn", files, restart=True).startswith("1/6")


def test_a_stop_exits_with_1_and_keeps_its_bag_but_not_as_a_step(cli, files):
    given = ("--rig", files / "rig.yaml", "--gate-sweep", files / "sweep.yaml", "--rate", 50)
    code, out, err = cli("setup", "mine", *given, "--fault", "encoder,at=1", "--json")
    assert (code, "encoder" in json.loads(out)["error"]) == (1, True)
    assert "VIRTUAL" in err
    assert stored_names() == []
    (bag,) = rigs_folder().rglob("*.mcap")
    assert bag.parent.parent.name == "attempts"


def finish_but_for(worn, files, monkeypatch, *missing):
    """Turns `worn` into the draft of its own setup, so that no run is needed."""
    opened = []
    with monkeypatch.context() as patch:
        patch.setattr(Draft, "has_siblings", property(opened.append))
        first_step("worn", files, fault=(WORN,))
    folder = opened[0].folder
    folder.mkdir(parents=True)
    for step in {each.name for each in worn.iterdir()} - {"rig.json", *missing}:
        (folder / step).symlink_to((worn / step).resolve())
    return folder


def test_runs_that_the_baseline_refuses_are_repeated(worn, files, monkeypatch):
    def refuse(*_, **__):
        raise BenchError("gate_2 is no good run; leave it out")

    finish_but_for(worn, files, monkeypatch, "baseline.yaml")
    monkeypatch.setattr(api, "baseline", refuse)
    with pytest.raises(BenchError, match=r"no good run\. The next try will repeat gate_1, gate_2"):
        set_up_quickly("worn", files, fault=(WORN,))
    assert first_step("worn", files, fault=(WORN,)).startswith("1/6")


def test_every_earlier_setup_is_kept_under_a_name_that_loads(worn):
    rig, earlier = load_rig("worn"), []
    for payload_kg in (0.1, 0.2):
        earlier.append(Draft(rig.model_copy(update={"payload_kg": payload_kg}), ()).store()[1].name)
    assert [load_rig(name).payload_kg for name in (*earlier, "worn")] == [0, 0.1, 0.2]
    assert (rigs_folder() / earlier[0] / "model.json").exists()


@pytest.mark.slow
@pytest.mark.timeout(1200)
def test_a_worn_arm_passes_its_own_gate_and_a_payload_fails_it(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, out, _ = cli("setup", "worn", "--rig", "so101", "--fault", WORN)
    assert code == 0
    assert all(word in out.splitlines()[-1] for word in ("before", "after", "VIRTUAL"))
    assert api.gate(rig="worn", virtual=True)
    assert api.gate(rig="worn", virtual=True, fault=WORN, seed=7)
    loaded = api.gate(rig="worn", virtual=True, fault="payload,kg=0.05")
    assert not loaded
    assert "payload" in loaded.headline


def test_a_real_rigs_setup_is_not_replaced_for_want_of_a_port(cli, worn):
    store_arm("real", worn)
    code, _, err = cli("setup", "real", "--rig", "so101")
    refusal = "real is a real rig's setup, and a virtual one must not replace it; give --port"
    assert (code, refusal in err) == (2, True)


def test_the_bags_of_stopped_runs_are_kept(worn):
    rig = load_rig("worn")
    drafts = [Draft(rig, conditions) for conditions in ("earlier", "now")]
    for draft in drafts:
        draft.new_attempt("gate_1").mkdir(parents=True)
    folder, _ = drafts[1].store()
    assert len(list(folder.glob("attempts/**/gate_1.*"))) == 2
