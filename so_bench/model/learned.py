"""Runs a learned model's network beside the servos of a simulation.

Before each step it adds a delta to each servo's goal. An actuator network's torque becomes the
delta at which its model's PD actuator gives that torque, so that one path serves both kinds.

The network sees the goals and the simulation's own state, never a measured position. The band's
ensemble and a gate's causes come from the parameters beneath the network, so they are rough.
"""

import math
from collections.abc import Callable, Sequence

import mujoco
import numpy as np
from numba import boolean, float64

from so_bench.arrays import Floats, Ints
from so_bench.model.jit import compiled, inlined, writes
from so_bench.model.network import LAG_S, MOST_SAMPLES, TRAVEL_RAD, Network
from so_bench.model.servo import QUEUE_LENGTH, SERVO, Servo, Servos, clamp, encoder, steps_in

# Steps differ in length, so the past is kept in slots of time, in a ring.
_SLOT_S = 0.0005
_SLOTS_PER_LAG = round(LAG_S / _SLOT_S)
_SLOTS = MOST_SAMPLES * _SLOTS_PER_LAG + 8  # which also holds the longest command delay
_ERROR, _VELOCITY, _TRAVEL, _DELTA = range(4)
_EMPTY = -1


class LearnedDelta:
    """It sees the goals and the simulation's own state, and nothing else."""

    def __init__(self, network: Network, joint_names: Sequence[str]) -> None:
        self._weights, self._is_torque = network.weights(joint_names), network.output == "torque"
        self._past = np.zeros((len(joint_names), _SLOTS, 4))
        self._newest = np.full(len(joint_names), _EMPTY)  # each joint's last slot
        self._added = np.zeros(len(joint_names))  # rad

    def restart(self) -> None:
        self._newest[:] = _EMPTY

    def shift(self, joints: Ints, moved_rad: Floats) -> None:
        """Follow joints that were put elsewhere, which would else look like a jump of the goal."""
        self._past[joints, :, _ERROR] -= moved_rad[:, None]

    def advance(
        self, servos: Servos, data: mujoco.MjData, step: Callable[[float], bool], duration_s: float
    ) -> bool:
        """Integrate `duration_s` by calls of `step`. Returns whether each of them was stable."""
        count, is_stable = steps_in(duration_s), True
        state = (servos, data.qpos, data.qvel, self._past, self._newest, self._added)
        for _ in range(count):
            _correct(*state, *self._weights, self._is_torque, data.time, duration_s / count)
            is_stable = is_stable and step(duration_s / count)
        _take_back(servos, self._added)  # so that between calls the goals are those that were sent
        return is_stable


@inlined
def _add_to_goals(servo: Servo, change: float) -> None:
    servo.goal += change
    for k in range(servo.queue_head, servo.queue_tail):
        servo.queue_goal[k % QUEUE_LENGTH] += change


@inlined
def _sent_goal(servo: Servo, time_s: float, step_s: float) -> float:
    """The goal's mean over the step, as the servo finds it, but before its command delay."""
    mean = last = servo.goal
    for k in range(servo.queue_head, servo.queue_tail):
        sent_s = servo.queue_time[k % QUEUE_LENGTH] - servo.command_delay
        share = min((time_s + step_s - sent_s) / step_s, 1.0)
        if share <= 0:
            break
        goal = servo.queue_goal[k % QUEUE_LENGTH]
        mean, last = goal if math.isnan(mean) else mean + share * (goal - last), goal
    return float(mean)


@inlined
def _layer(inputs: Floats, weight: Floats, bias: Floats, outputs: Floats) -> None:
    for j in range(len(outputs)):
        outputs[j] = bias[j]
    for i in range(len(inputs)):
        for j in range(len(outputs)):
            outputs[j] += inputs[i] * weight[i, j]
    for j in range(len(outputs)):
        outputs[j] /= 1 + abs(outputs[j])


@compiled(writes(SERVO), writes(float))
def _take_back(servos: Servos, added: Floats) -> None:
    for joint in range(len(servos)):
        _add_to_goals(servos[joint], -added[joint])
        added[joint] = 0.0


@compiled(
    *(writes(SERVO), writes(float), writes(float), writes(float, 3), writes(int), writes(float)),
    *(writes(float, dimensions) for dimensions in (2, 3, 2, 3, 2, 2, 1)),
    *(boolean, float64, float64),
)
def _correct(
    servos: Servos,
    qpos: Floats,
    qvel: Floats,
    past: Floats,
    newest: Ints,
    added: Floats,
    linear: Floats,
    w1: Floats,
    b1: Floats,
    w2: Floats,
    b2: Floats,
    w3: Floats,
    b3: Floats,
    is_torque: bool,
    time_s: float,
    step_s: float,
) -> None:
    """Replace the delta that was `added` to the goals with the one for the coming step."""
    now, samples = round(time_s / _SLOT_S), linear.shape[1] // 2
    x, first, second = np.empty(linear.shape[1]), np.empty(b1.shape[1]), np.empty(b2.shape[1])
    for joint in range(len(servos)):
        servo, ring = servos[joint], past[joint]
        _add_to_goals(servo, -added[joint])
        added[joint] = 0.0
        velocity = qvel[servo.dof]
        error = _sent_goal(servo, time_s, step_s) - encoder(servo, qpos, qvel)
        if math.isnan(error):  # torque is off
            newest[joint] = _EMPTY
            continue
        # Each slot holds the step nearest to it. The first step stands for all before it.
        oldest, travel = now - _SLOTS + 1, 0.0
        if newest[joint] != _EMPTY:
            travel = clamp(ring[newest[joint] % _SLOTS, _TRAVEL] + velocity * step_s, TRAVEL_RAD)
            oldest = max(oldest, (newest[joint] + now + 1) // 2)
        last = now + math.ceil(step_s / _SLOT_S)
        for slot in range(oldest, last + 1):
            ring[slot % _SLOTS, _ERROR], ring[slot % _SLOTS, _VELOCITY] = error, velocity
        x[-1] = travel  # for a torque, the oldest velocity takes this place
        for k in range(samples):
            slot = (now - k * _SLOTS_PER_LAG) % _SLOTS
            x[k], x[samples + k] = ring[slot, _ERROR], ring[slot, _VELOCITY]

        _layer(x, w1[joint], b1[joint], first)
        _layer(first, w2[joint], b2[joint], second)
        output = b3[joint]
        for k in range(len(x)):
            output += x[k] * linear[joint, k]
        for k in range(len(second)):
            output += second[k] * w3[joint, k]

        if is_torque:
            output = (output + servo.kv * velocity) / servo.kp - error
        if servo.kp > 0:  # the network stands for the ramp too, and the delta must not wait for it
            servo.acceleration = servo.speed_limit = math.inf
        for slot in range(oldest, last + 1):
            ring[slot % _SLOTS, _TRAVEL], ring[slot % _SLOTS, _DELTA] = travel, output
        newest[joint] = now
        added[joint] = ring[(now - round(servo.command_delay / _SLOT_S)) % _SLOTS, _DELTA]
        _add_to_goals(servo, added[joint])
