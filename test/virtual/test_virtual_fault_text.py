import re
import subprocess
import sys

import pytest
from virtual_bench import Bench, shipped_rig

from so_bench.virtual.fault_kinds import KINDS
from so_bench.virtual.faults import Fault, FaultError, check_faults, parse_fault

NEEDED = {
    "friction": ",scale=2",
    "payload": ",kg=0.1",
    "backlash": ",deg=2",
    "supply": ",volts=6",
    "gain": ",p=8",
    "register": ",name=lock,value=0",
}


def test_a_fault_is_read_whatever_its_case_and_spacing():
    expected = Fault("friction", {"scale": 1.5}, "elbow_flex", at_s=2, for_s=0.001)
    assert parse_fault(" Friction, JOINT = Elbow_Flex,scale=1.5,at=2,for=1e-3,") == expected


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_survives_being_printed_and_runs_on_each_rig_it_suits(kind):
    fault = parse_fault(kind + NEEDED.get(kind, ""))
    assert parse_fault(str(fault)) == fault
    arms_only = ("object", "duplicate_id", "uncalibrated")
    for name, unsuited in (("pendulum", arms_only), ("so100", ("released",))):
        if kind not in unsuited:
            bench = Bench(name, fault)
            assert abs(bench.servos.position_rad).max() < 3
        else:
            with pytest.raises(FaultError, match="needs"):
                check_faults(shipped_rig(name), [fault])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "unknown kind"),
        ("fricton,scale=2", "did you mean 'friction'"),
        ("friction", "needs scale="),
        ("friction,scal=2", "did you mean 'scale'"),
        ("friction,scale", "expected KEY=VALUE"),
        ("friction,scale=1,5", "decimals with a point"),
        ("friction,scale=2,scale=3", "twice"),
        ("friction,scale=nan", "from 0 to 100"),
        ("payload,kg=200", "from 0 to 20"),
        ("payload,kg=1,joint=gripper", "unknown payload key 'joint'"),
        ("supply,volts=12,variant=9v", "7v4, 12v"),
        ("supply,volts=12,variant=12v,at=1", "mid-run"),
        ("gain", "at least one"),
        ("gain,p=1.5", "whole number"),
        ("register,name=lock,value=256", "0 to 255"),
        ("silent,at=-1", "at must be"),
        ("silent,for=0", "for=0"),
        ("uncalibrated,at=1", "unknown uncalibrated key 'at'"),
    ],
)
def test_a_mistake_is_named(text, complaint):
    with pytest.raises(FaultError, match=complaint):
        parse_fault(text)


def test_an_unknown_joint_is_named():
    with pytest.raises(FaultError, match="did you mean 'elbow_flex'"):
        check_faults(shipped_rig("so101"), [parse_fault("silent,joint=elbow_flx")])


def test_how_a_rig_starts_cannot_be_injected():
    with pytest.raises(FaultError, match="cannot happen later"):
        Bench("pendulum").inject("seam")


def test_parsing_loads_no_physics():
    code = "import sys, so_bench.virtual.faults; print({'mujoco', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_help_lists_every_kind_with_its_keys_and_defaults():
    command = [sys.executable, "-P", "-m", "so_bench.virtual", "--help"]
    page = subprocess.check_output(command, text=True)
    for name, kind in KINDS.items():
        entry = re.search(rf"(?m)^    {name}\b.*(\n     .*)+", page)[0]
        assert kind.effect in " ".join(entry.split())
        assert [key for key in kind.keys if not re.search(rf"\b{key}[]=]", entry)] == [], name
    assert "    friction scale=* joint=all [at] [for]\n" in page
    assert "    slip deg=2 joint=shoulder_pan [at]\n" in page
    assert "    baud bps=500000|1000000|" in page
