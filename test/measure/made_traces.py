"""Traces made from formulas, and short runs of the virtual pendulum."""

import numpy as np
from simulated_run import simulate_sweep

from so_bench.measure.catalogue import measure
from so_bench.measure.traces import Servo, Trace
from so_bench.model.parameters import load_model
from so_bench.rig.load import load_rig
from so_bench.sweep.kinds import KINDS
from so_bench.sweep.plan import parse_sweep

MOTOR = load_model("sts3215-7v4").servo
SETTINGS = {"p": 16, "i": 0, "d": 0, "acceleration": 254, "max_acceleration": 254}
VOLTS = 7.4


def commanded(rate_hz=100, **keys):
    """A motion, and its times and goals from the sample before it."""
    motion = KINDS[keys["kind"]].model_validate(keys)
    time_s = np.arange(round(motion.length_s * rate_hz) + 1) / rate_hz
    goal = np.radians(motion.offset_deg(time_s, 0))
    goal[0] = 0
    return motion, time_s, goal


def trace(motion, time_s, goal, position, **signals):
    zero = np.zeros_like(time_s)
    usual = {"duty": zero, "voltage": zero + VOLTS, "temperature": zero + 30, "gravity_nm": zero}
    usual |= {"link_kg_m2": 0.005, "torque_limit": 1.0, "tool_lever_m": 0.1}
    return Trace(
        motion=motion,
        asked=motion,
        servo=Servo("sts3215-7v4", MOTOR, 8.0),
        time_s=time_s,
        written_s=time_s,
        motion_s=time_s,
        goal=goal,
        position=position,
        status=zero.astype(int),
        **usual | signals,
    )


def duty_for(torque_nm, speed_rad_s):
    return (torque_nm * MOTOR.resistance / MOTOR.kt + MOTOR.kt * speed_rad_s) / VOLTS


def zeroed_pendulum():
    """With its zero known, it does not swing to find it."""
    rig = load_rig("pendulum")
    pendulum = rig.pendulum.model_copy(update={"zero_count": 2017})
    return rig.model_copy(update={"pendulum": pendulum})


def run(segments, *faults, rig=None, rate_hz=50, **settings):
    sweep = parse_sweep({"settings": SETTINGS | settings, "segments": segments}, "test")
    return simulate_sweep(rig or zeroed_pendulum(), sweep, faults, rate_hz=rate_hz)


def quantities(case):
    """By name, for a run that measures one joint."""
    return {q.name: q for measurement in measure(case) for q in measurement.quantities}


def values(case):
    return {name: quantity.value for name, quantity in quantities(case).items()}
