"""The compiled kernel: that it is the Python it was made from, and how it is found."""

import shutil
import subprocess
import sys
from pathlib import Path

import mujoco
import numpy as np
import pytest

import so_bench
from so_bench.errors import BenchError
from so_bench.model import servo
from so_bench.model.bank import ServoBank
from so_bench.model.engine import engine_of
from so_bench.model.kernel import alone, library, physics
from so_bench.model.parameters import ServoParameters, load_model
from so_bench.model.plant import Plant
from so_bench.rig.load import load_rig

MODEL = load_model("sts3215-12v")

# Three islands, with an equality, friction, a stop and a contact among their constraints.
SCENE = """<mujoco><worldbody><geom type="plane" size="1 1 1"/>
<body pos="1 0 .09"><freejoint/><geom size=".1"/></body>
<body pos="0 0 1"><joint name="a" axis="0 1 0" range="-5 5"/><geom pos=".1 0 0" size=".05"/></body>
<body pos="0 1 1"><joint name="b" axis="0 1 0"/><geom pos=".1 0 0" size=".05"/></body>
</worldbody><equality><joint joint1="b"/></equality></mujoco>"""

SHADOW = """
import sys
from so_bench.model.parameters import load_model
from so_bench.model.plant import Plant
from so_bench.rig.load import load_rig
plant = Plant(load_rig("pendulum"), load_model("sts3215-12v"))
plant.bank.command([0.5])
plant.advance(0.2)
print(plant.position[0], *sorted({"llvmlite", "numba", "scipy"} & set(sys.modules)))
"""

CALLS_LIBM = """declare double @exp(double)
define double @grow(double %x) {
  %y = call double @exp(double %x)
  ret double %y
}"""
LOAD_AND_CALL = """
import ctypes, pathlib
from so_bench.model.kernel import library
address_of = library.load(pathlib.Path("grow.o"))
print(ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(address_of("grow"))(1.0))
"""


def swung_rad():
    plant = Plant(load_rig("pendulum"), MODEL)
    plant.bank.command([0.5])
    plant.advance(0.2)
    return plant.position[0]


@pytest.fixture
def package(tmp_path):
    """A copy of the installed package, without its compiled kernel."""
    junk = shutil.ignore_patterns("built", "msg", "*.so", "share")
    shutil.copytree(Path(so_bench.__file__).parent, tmp_path / "so_bench", ignore=junk)
    for folder in ("config", "resource"):
        shutil.copytree(so_bench.paths.DATA_DIR / folder, tmp_path / "so_bench" / "share" / folder)
    return tmp_path


def python(code, folder=None):
    command = [sys.executable, *([] if folder else ["-P"]), "-c", code]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)


def test_a_record_has_every_parameter():
    assert tuple(ServoParameters.model_fields) == servo.PARAMETERS


def test_the_compiled_servo_computes_what_its_python_does():
    rough = MODEL.servo.model_copy(update={"backlash": 0.01, "read_delay": 0.003})
    plant = Plant(load_rig("pendulum"), MODEL.model_copy(update={"servo": rough}))
    time_s, seeds = np.arange(30) * 0.01, np.full((30, 2), np.nan)
    seeds[0] = 0.1, 0
    loads = np.tile([-0.2, -0.5, 0.005, 0.1], (30, 1))
    settings = np.tile([12, 16, 2, 32, 40, 5, 1, 0.0015, 0.016], (30, 1)).astype(float)
    commands = np.column_stack([time_s, np.where(time_s < 0.2, np.sin(20 * time_s), np.nan)])
    samples = alone.Samples(
        time_s,
        loads,
        np.full((30, 1, 3), 0.001, dtype=np.float32),
        settings,
        time_s > 0.1,
        seeds,
        time_s == 0,
        np.ones(30, dtype=np.int64),
        commands,
    )
    servos, changes = plant.bank.servos.repeat(2), (np.array([[0.0], [5.0]]), np.array([np.nan, 9]))
    compiled, interpreted = np.empty((2, 2, 30, 3))
    alone.follow_track(samples, servos.copy(), *changes, compiled)
    alone.follow_track.function(samples, servos.copy(), *changes, interpreted)
    assert np.abs(compiled[0] - compiled[1])[:, 0].max() > 0.005
    assert compiled == pytest.approx(interpreted, abs=1e-12)


@pytest.mark.parametrize("islands", ["enable", "disable"])
def test_compiled_code_sees_the_constraint_forces_that_mujoco_reports(islands):
    option = f'<option><flag island="{islands}"/></option><worldbody>'
    model = mujoco.MjModel.from_xml_string(SCENE.replace("<worldbody>", option))
    data = mujoco.MjData(model)
    bank = ServoBank(model, data, ["a", "b"], MODEL)
    bank.command(np.array([0.5, 0.5]))
    for _ in range(100):
        bank.update()
        mujoco.mj_step(model, data)
    before = data.efc_force.copy()
    bank.update()
    is_friction = data.efc_type == mujoco.mjtConstraint.mjCNSTR_FRICTION_DOF
    expected = np.zeros(model.nv)
    mujoco.mj_mulJacTVec(model, data, expected, np.where(is_friction, 0, before))
    assert np.abs(expected[bank.dof_index]).min() > 0.5
    assert np.array_equal(bank.physics.pushed_nm, expected)
    assert np.array_equal(data.efc_force, before)


def test_the_compiled_loop_is_update_and_mj_step():
    plant = Plant(load_rig("pendulum"), MODEL)
    plant.bank.command([0.5])
    plant.model.opt.timestep = 0.002
    for _ in range(100):
        plant.bank.update()
        mujoco.mj_step(plant.model, plant.data)
    assert plant.position[0] == swung_rad() > 0.2


@pytest.mark.parametrize("angles", [np.zeros(2, np.float32), np.zeros((2, 1)), np.zeros(4)[::2]])
def test_an_array_of_another_layout_is_refused(angles):
    with pytest.raises(TypeError, match="contiguous"):
        physics.read_all(Plant(load_rig("pendulum"), MODEL).bank.physics, angles)


def test_a_mujoco_whose_members_are_not_found_is_named(monkeypatch):
    from so_bench.model import engine

    plant = Plant(load_rig("pendulum"), MODEL)
    monkeypatch.setattr(engine, "_MOST_POINTERS", 0)
    monkeypatch.setattr(engine, "_offsets", engine._offsets.__wrapped__)
    with pytest.raises(BenchError, match="cannot step MuJoCo"):
        engine_of(plant.model, plant.data)


def test_running_the_model_imports_no_compiler():
    expected = swung_rad()
    angle, *modules = python(SHADOW).stdout.split()
    assert float(angle) == expected
    assert set(modules) <= (set() if shutil.which("cc") else {"llvmlite"})


@pytest.mark.parametrize("source", ["servo.py", "kernel/lockstep.py"])
def test_a_library_is_not_used_once_a_source_has_changed(tmp_path, monkeypatch, source):
    model = shutil.copytree(Path(servo.__file__).parent, tmp_path / "model")
    (tmp_path / f"{library.NAME}.so").touch()
    monkeypatch.setattr(library, "_HERE", model / "kernel")
    assert library._name() == library.NAME
    assert library.built_in(tmp_path)
    with (model / source).open("a") as file:
        file.write("\n")
    monkeypatch.setattr(library, "NAME", library._name())
    assert library.built_in(tmp_path) is None


def test_a_damaged_library_is_named(tmp_path, monkeypatch):
    damaged = tmp_path / f"{library.NAME}.so"
    damaged.write_text("cut off")
    monkeypatch.setattr(library, "INSTALLED", tmp_path)
    with pytest.raises(BenchError, match=f"delete {damaged}"):
        library._addresses.__wrapped__()


def test_an_object_file_runs_without_a_linker(tmp_path):
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    module = llvm.parse_assembly(CALLS_LIBM)
    module.triple = llvm.get_process_triple()
    machine = llvm.Target.from_triple(module.triple).create_target_machine(jit=True)
    (tmp_path / "grow.o").write_bytes(machine.emit_object(module))
    assert float(python(LOAD_AND_CALL, tmp_path).stdout) == pytest.approx(np.e)


@pytest.mark.slow
def test_without_a_compiler_the_first_use_builds_it_once(package, monkeypatch):
    expected = f"{swung_rad()} llvmlite\n"
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setenv("XDG_CACHE_HOME", str(package / "cache"))
    first, second = python(SHADOW, package), python(SHADOW, package)
    assert first.stdout == second.stdout == expected
    assert "compiling" in first.stderr
    assert not second.stderr


def test_a_cache_that_anyone_may_write_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert library._cache_folder() == tmp_path / "so_bench"
    (tmp_path / "so_bench").chmod(0o777)
    assert library._cache_folder() != tmp_path / "so_bench"
