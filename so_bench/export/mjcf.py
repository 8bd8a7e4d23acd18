"""A self-contained MJCF for plain MuJoCo: position actuators and constant, stiff friction."""

import mujoco
import numpy as np

from so_bench.export.subject import TICK_S, Export, Subject
from so_bench.model.plant import fitted_spec
from so_bench.model.servo import MAX_STEP_S


def export(subject: Subject) -> Export:
    spec = fitted_spec(subject.rig, subject.model, shapes=True)
    spec.option.timestep = MAX_STEP_S
    for joint, servo, stall_nm in zip(
        subject.rig.joints, subject.servos, subject.stall_nm, strict=True
    ):
        hinge = spec.joint(joint.name)
        hinge.limited, hinge.range = mujoco.mjtLimited.mjLIMITED_TRUE, joint.range_rad
        hinge.armature = servo.armature
        # Newer MuJoCo takes damping as the coefficients of a polynomial.
        hinge.damping = (
            np.eye(1, np.size(hinge.damping))[0] * servo.damping
            if np.ndim(hinge.damping)
            else servo.damping
        )
        hinge.frictionloss = servo.friction_nm
        hinge.solref_friction = (2 * MAX_STEP_S, 1)
        hinge.solimp_friction = (0.9999, 0.9999, 0.001, 0.5, 2)
        actuator = spec.add_actuator(
            name=joint.name, target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT
        )
        actuator.set_to_position(kp=servo.kp, kv=servo.kv, timeconst=servo.delay_s)
        actuator.ctrlrange, actuator.forcerange = joint.range_rad, (-stall_nm, stall_nm)
    spec.compile()
    text = str(spec.to_xml())
    notes = (
        "it has no load-dependent friction, ramp, D term, start-up force or backlash",
        "its delay is a filter",
        "torque is limited to the data sheet's stall",
    )
    return Export(text, notes, subject.loss_deg(_play(text, subject)))


def _play(text: str, subject: Subject) -> np.ndarray:
    """The file as a user would load it."""
    model = mujoco.MjModel.from_xml_string(text)
    data = mujoco.MjData(model)
    index = [model.joint(name).qposadr[0] for name in subject.rig.joint_names]
    data.qpos[index] = subject.goals[0]
    for actuator, goal in zip(model.actuator_actadr, subject.goals[0], strict=True):
        if actuator >= 0:
            data.act[actuator] = goal
    positions = np.empty_like(subject.goals)
    for goal, position in zip(subject.goals, positions, strict=True):
        data.ctrl[:] = goal
        mujoco.mj_step(model, data, nstep=round(TICK_S / model.opt.timestep))
        position[:] = data.qpos[index]
    return positions
