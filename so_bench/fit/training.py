"""Trains each joint's network through a simulation of that joint. This file alone needs JAX.

A servo has no torque sensor, so there is no label for the network's output. The loss is the
distance from the measured position, and its gradient flows back through the simulated steps.

Each window simulates one joint alone, under the load that the measured pose puts on it. Its
friction is MuJoCo's default, soft kind, so that other simulators need no solver settings.
"""

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.linalg import block_diag

from so_bench.arrays import Floats
from so_bench.fit.windows import STEP_S, Timeline, Windows
from so_bench.model.network import LAG_S, TRAVEL_RAD, Weights

ITERATIONS = 600
SAMPLES = 6  # of each history: now, and 50 ms back

_HIDDEN = 16
_BATCH = 16  # windows for each joint
_RATE, _DECAY = 0.01, 0.02
_STEPS_PER_LAG = round(LAG_S / STEP_S)
# The sizes of a usual input and output, which make the weights about one.
_ERROR_RAD, _ERROR_CHANGE_RAD = 0.02, 0.01
_VELOCITY_RAD_S, _VELOCITY_CHANGE_RAD_S = 0.3, 0.3
_TORQUE_NM = 0.1
_SMOOTH_RAD = 0.001  # below this the loss is quadratic: an encoder's step is 0.0015 rad
# MuJoCo's default friction, which is soft.
_SOFT_IMPEDANCE, _SOFT_RATE_HZ = 0.9, 2 / (0.95 * 0.02)

Array = Any  # of JAX


class Passive(NamedTuple):
    """What the simulator's joints have of their own. An entry for each joint."""

    armature: Floats  # kg m^2
    damping: Floats  # N m s/rad
    friction: Floats  # N m


class Start(NamedTuple):
    """What training starts from. Each array's first axis is the joint."""

    passive: Passive
    trains_passive: bool
    is_friction_stiff: bool
    # The actuator that the network's torque is added to, by way of its goal:
    kp: Floats  # N m/rad
    kv: Floats  # N m s/rad
    delay_s: Floats
    max_torque: Floats  # N m
    linear: Floats  # the network's first weights, as in `Weights`, but for N m


class Trained(NamedTuple):
    """A stage of the training."""

    weights: Weights  # that give N m
    passive: Passive
    error_rad: float  # the mean over the last windows


def train(start: Start, timeline: Timeline, seed: int) -> Iterator[Trained]:
    """Yields after each of ITERATIONS steps of Adam."""
    random = np.random.default_rng(seed)
    schedule = optax.warmup_cosine_decay_schedule(0, _RATE, ITERATIONS // 20, ITERATIONS)
    optimiser = optax.chain(
        _normalise_by_joint(), optax.adamw(schedule, b2=0.99, weight_decay=_DECAY)
    )

    @jax.jit
    def improve(unknowns: Any, state: Any, windows: Windows) -> tuple[Any, Any, Array]:
        loss = functools.partial(_loss, start, timeline.is_relative, windows)
        error_rad, gradient = jax.value_and_grad(loss)(unknowns)
        updates, state = optimiser.update(gradient, state, unknowns)
        return optax.apply_updates(unknowns, updates), state, error_rad

    unknowns = (_first_weights(start, random), np.zeros_like(start.passive).T)
    unknowns = jax.tree.map(jnp.float32, unknowns)
    state, mean_rad = optimiser.init(unknowns), 0.0
    for k in range(ITERATIONS):
        unknowns, state, error_rad = improve(unknowns, state, timeline.draw(_BATCH, random))
        mean_rad += (float(error_rad) - mean_rad) / min(k + 1, 50)
        yield Trained(*_in_si(start, *jax.tree.map(np.float64, unknowns)), mean_rad)


def _normalise_by_joint() -> Any:
    """Stick-slip now and then gives one joint a huge gradient, which must not stall the others."""

    def normalise(gradient: Any, _: Any) -> Any:
        def of_one(own: Any) -> Any:
            norm = optax.tree.norm(own)
            return jax.tree.map(lambda each: jnp.nan_to_num(each / (norm + 1e-12)), own)

        return jax.vmap(of_one)(gradient)

    return optax.stateless(normalise)


def _first_weights(start: Start, random: np.random.Generator) -> Weights:
    """A network that adds nothing to `start.linear`."""
    joints, inputs = start.linear.shape
    w1 = random.normal(0, 1 / math.sqrt(inputs), (joints, inputs, _HIDDEN))
    w2 = random.normal(0, 1 / math.sqrt(_HIDDEN), (joints, _HIDDEN, _HIDDEN))
    b1, b2, w3 = np.zeros((3, joints, _HIDDEN))
    return Weights(np.zeros((joints, inputs)), w1, b1, w2, b2, w3, np.zeros(joints))


@functools.cache
def _features(inputs: int) -> Floats:
    """Turns each history into its newest sample and its differences, which are less alike."""
    differences = np.eye(SAMPLES) - np.eye(SAMPLES, k=1)
    sizes = ((_ERROR_RAD, _ERROR_CHANGE_RAD), (_VELOCITY_RAD_S, _VELOCITY_CHANGE_RAD_S))
    scales = [size for first, rest in sizes for size in (first, *[rest] * (SAMPLES - 1))]
    return np.asarray(block_diag(differences, differences, 1) / [*scales, TRAVEL_RAD])[
        :inputs, :inputs
    ]


def _in_si(start: Start, own: Weights, factors: Array) -> tuple[Weights, Passive]:
    """From the unknowns, for NumPy and JAX alike. `factors` are the logarithms of `Passive`'s."""
    features = _features(start.linear.shape[1])
    weights = own._replace(
        linear=start.linear + _TORQUE_NM * own.linear @ features.T,
        w1=features @ own.w1,
        w3=_TORQUE_NM * own.w3,
        b3=_TORQUE_NM * own.b3,
    )
    return weights, Passive(
        *(np.array(start.passive) * math.e ** (factors.T * start.trains_passive))
    )


def _loss(start: Start, is_relative: bool, windows: Windows, unknowns: Any) -> Array:
    weights, passive = _in_si(start, *unknowns)
    position = _simulate(start, weights, passive, windows)
    if is_relative:  # the model is no plain actuator, so only the change that is made counts here
        position -= _simulate(start, None, start.passive, windows)
    distance = jnp.hypot(position - windows.wanted, _SMOOTH_RAD)
    return (distance * windows.weight).sum() / (windows.weight.sum() + 1e-9)


def _simulate(start: Start, weights: Weights | None, passive: Passive, windows: Windows) -> Array:
    """Each joint alone, as MuJoCo steps it. Returns its position, as (steps, joints, windows)."""
    armature, damping, friction = (each[:, None] for each in passive)
    kp, kv, most = start.kp[:, None], start.kv[:, None], start.max_torque[:, None]
    impedance, rate_hz = (
        (1, 1 / STEP_S) if start.is_friction_stiff else (_SOFT_IMPEDANCE, _SOFT_RATE_HZ)
    )
    delays = np.round(start.delay_s / STEP_S).astype(int)

    def step(carry: Any, now: Windows) -> tuple[Any, Array]:
        position, velocity, travel, past, sent = carry
        position = jnp.where(now.is_seeded, now.position, position)
        velocity = jnp.where(now.is_seeded, now.velocity, velocity)
        past = _pushed(past, jnp.stack([now.goal - position, velocity]), now.is_seeded)
        travel = jnp.clip(travel + STEP_S * velocity, -TRAVEL_RAD, TRAVEL_RAD)
        added = 0.0 if weights is None else _output(weights, past[::_STEPS_PER_LAG], travel)
        if delays.any():
            sent = _pushed(sent, kp * now.goal + added, now.is_seeded)
            pull = sent[delays, np.arange(len(delays))] - kp * position
        else:
            pull = kp * (now.goal - position) + added
        motor = jnp.clip(pull - kv * velocity, -most, most)
        torque = motor + now.load + now.load_slope * (position - now.position) - damping * velocity
        inertia = armature + now.inertia
        torque -= jnp.clip(impedance * (torque + inertia * rate_hz * velocity), -friction, friction)
        velocity += STEP_S * torque / (inertia + STEP_S * damping)
        return (position + STEP_S * velocity, velocity, travel, past, sent), position

    zeros = jnp.zeros(windows.goal.shape[1:])
    past = jnp.zeros(((SAMPLES - 1) * _STEPS_PER_LAG + 1, 2, *zeros.shape))
    sent = jnp.zeros((delays.max() + 1, *zeros.shape))
    return jax.lax.scan(step, (zeros, zeros, zeros, past, sent), windows)[1]


def _pushed(history: Array, newest: Array, restarts: Array) -> Array:
    return jnp.where(restarts, newest, jnp.concatenate([newest[None], history[:-1]]))


def _output(weights: Weights, past: Array, travel: Array) -> Array:
    """`past` is (samples, error or velocity, joints, windows)."""
    x = past.transpose(2, 3, 1, 0).reshape(*past.shape[2:], -1)
    x = jnp.concatenate([x, travel[..., None]], axis=-1)[..., : weights.linear.shape[1]]
    hidden = jax.nn.soft_sign(x @ weights.w1 + weights.b1[:, None])
    hidden = jax.nn.soft_sign(hidden @ weights.w2 + weights.b2[:, None])
    direct = (x * weights.linear[:, None]).sum(-1)
    return direct + (hidden * weights.w3[:, None]).sum(-1) + weights.b3[:, None]
