"""Every model follows the registers that shape motion."""

import mujoco
import numpy as np
import pytest
from made_up import resting_state
from simulated_run import Run

from so_bench.bus import registers as reg
from so_bench.fit.links import body_terms
from so_bench.fit.tracks import make_tracks
from so_bench.model import servo
from so_bench.model.parameters import SHIPPED_MODELS, load_model
from so_bench.model.records import write_parameters
from so_bench.model.shadow import Shadow
from so_bench.recording.case import Case
from so_bench.recording.recording import Recording
from so_bench.rig.encoder import RAD_PER_COUNT
from so_bench.rig.load import load_rig
from so_bench.scene import BenchError, Servos
from so_bench.state import GOAL_ADDRESS, Settings, Write
from so_bench.virtual.simulated import simulated_bus

PENDULUM = load_rig("pendulum")
HINGE = """<mujoco><worldbody><body><joint name="hinge"/><geom size="0.02"/></body></worldbody>
</mujoco>"""
# Registers, and the setpoint's travel in counts 0.4 s into a long step.
PACES = [({"acceleration": 20}, 2000 * 0.4**2 / 2), ({"goal_velocity": 500}, 500 * 0.4)]


def step_states(**registers):
    settings = Settings.assumed(1)._replace(**{name: (v,) for name, v in registers.items()})
    states = [resting_state(PENDULUM) for _ in range(42)]
    for tick, state in enumerate(states):
        state.tick, state.time_ns, state.settings = tick, 10**9 + tick * 10**7, settings
        state.goal[:] = tick > 0
    states[1].writes = (Write(states[1].time_ns - 1, GOAL_ADDRESS, PENDULUM.joint_names, (1.0,)),)
    return states


def shadowed(name, **registers):
    shadow = Shadow(PENDULUM, load_model(name))
    return [shadow.step(state).shadow_position[0] for state in step_states(**registers)]


def trails(angle_rad, setpoint_counts):
    return 0.45 < angle_rad / RAD_PER_COUNT / setpoint_counts < 1.02


@pytest.mark.parametrize("name", SHIPPED_MODELS)
@pytest.mark.parametrize(("registers", "counts"), PACES)
def test_the_shadow_keeps_the_pace_that_the_registers_set(name, registers, counts):
    assert trails(shadowed(name, **registers)[-1], counts)


@pytest.mark.parametrize("name", SHIPPED_MODELS)
@pytest.mark.parametrize(("registers", "counts"), PACES)
def test_so_does_a_scene(name, registers, counts):
    servos = Servos(mujoco.MjSpec.from_string(HINGE), name, joints=["hinge"], **registers)
    servos.command([1.0])
    servos.step(200)
    assert trails(servos.position[0], counts)


@pytest.mark.parametrize("name", SHIPPED_MODELS)
@pytest.mark.parametrize(("registers", "counts"), PACES)
def test_so_does_the_fit_s_own_simulation(name, registers, counts):
    model = load_model(name)
    case = Case(
        Recording.from_states(step_states(**registers), PENDULUM.joint_names, "step", "step"),
        PENDULUM,
        model,
    )
    (track,) = make_tracks(case, model.law, np.ones(len(case.recording), dtype=bool))
    record = np.zeros(1, servo.SERVO)
    write_parameters(record, [model.servo], model)
    assert trails(track.simulate(record, np.zeros(len(body_terms(PENDULUM))))[-1, 0], counts)


@pytest.mark.parametrize("registers", [{"acceleration": 255}, {"goal_velocity": 1.5}])
def test_a_scene_refuses_what_a_register_cannot_hold(registers):
    with pytest.raises(BenchError, match="takes a whole number"):
        Servos(mujoco.MjSpec.from_string(HINGE), joints=["hinge"], **registers)


@pytest.mark.parametrize(
    ("name", "released_rad"),
    [
        ("stock", [0.2941601, 0.9993548]),
        ("sts3215-7v4", [0.1592024, 0.9909916]),
        ("sts3215-12v", [0.1139658, 0.8595375]),
    ],
)
def test_at_lerobot_s_settings_the_shipped_models_predict_as_released(name, released_rad):
    assert shadowed(name)[11::30] == pytest.approx(released_rad, abs=1e-6)


def error_deg(*writes):
    rig = load_rig("so101")
    bench = simulated_bus(rig)
    for register, value in writes:
        bench.bus.sync_write(register, {joint.servo_id: value for joint in rig.joints})
    steps = {"kind": "steps", "together": True, "levels_deg": [12, -12], "dwell_s": 0.5}
    run = Run(rig, {"segments": [steps]}, bench=bench).start()
    run.until(lambda state: state.phase != "sweeping")
    for register, value in writes:
        assert bench.servos.register(register) == [value] * 6
    shadow = Shadow(rig, load_model("sts3215-7v4"), short_horizon=False, band=False)
    errors = np.array([shadow.step(state).error[:5] for state in run.states])
    return np.degrees(np.abs(errors[run.column("phase") == "sweeping"]).mean())


def test_the_usual_ros_driver_s_registers_cost_the_default_shadow_nothing():
    assert error_deg((reg.ACCELERATION, 50), (reg.GOAL_VELOCITY, 2400)) < 1.2 * error_deg()
