"""The rungs `net` and `delta`: what their networks start from, and the models that they give.

`net` is an actuator network (Hwangbo et al., 2019). It gives the joint's torque, and the joint's
armature, damping and dry friction are trained with it. `delta` is a delta-action model (He et al.,
2025), which changes the goals of its start model. A network starts as the spring, damper and delay
nearest to a physical model. A delta on a PD actuator starts by cancelling that actuator, so it must
run at every physics step, and with those very gains. A delta on any other model starts from zero,
and learns the shadow's remaining error through a linear stand-in for that model.

A network knows one supply, one set of gains and the motion that it was trained on. Beyond that
motion it is about linear. It learns nothing about torque off, link masses, zeros or a surface. A
`net` joint creeps under a load that the real one holds, and keeps its damping with torque off.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from so_bench.arrays import Bools, Floats
from so_bench.fit import surface, training
from so_bench.fit.fitter import Fitter, Progress, Recipe
from so_bench.fit.links import body_units
from so_bench.fit.training import SAMPLES, Passive, Start, Trained
from so_bench.fit.windows import Timeline
from so_bench.model.equivalent import LinearServo, linear_servo
from so_bench.model.network import LAG_S, TRAVEL_RAD, JointWeights, Network
from so_bench.model.parameters import ServoModel, ServoParameters
from so_bench.model.records import write_parameters
from so_bench.model.servo import SERVO
from so_bench.recording.case import Case, typical_default
from so_bench.replay import replay_case

_DIGITS = 7  # as many as an ONNX file's floats hold
_LEAST_PASSIVE = 0.01  # since training multiplies them


class Learner(Fitter):
    """Fits a network in place of the parameters. `model()` works once it `has_stepped`."""

    def __init__(
        self, cases: Sequence[Case], counts: Sequence[Bools], recipe: Recipe, progress: Progress
    ) -> None:
        self._is_delta, base = recipe.rung == "delta", recipe.start
        # Like `scales`, a delta keeps all of its start model.
        beneath = replace(recipe, rung="scales" if self._is_delta else "pd")
        super().__init__(cases, counts, beneath, progress)
        self._settings = statistics.mode(s for case in cases for s in case.recording.settings or ())
        self._supply_v = self._base.supply_v
        # A plain PD actuator is simulated exactly in training. Any other needs the shadow too.
        servos = [base.for_joint(name) for name in self._rig.joint_names]
        self._is_plain = base.law == "pd" and not any(s.command_delay or s.backlash for s in servos)
        shadows = []
        for k, case in enumerate(cases if self._is_delta and not self._is_plain else ()):
            progress("shadowing", k / len(cases), math.nan)
            shadows.append(replay_case(case.with_model(base)).shadow_rad)
        if self._rig.pendulum is None:
            self._leave_contact_out()
        self._timeline = Timeline(self._tracks, body_units(self._terms, self._body), shadows)
        self._start = self._delta_start() if self._is_delta else self._net_start()
        self._trained: Trained | None = None

    @property
    def has_stepped(self) -> bool:
        return self._trained is not None

    def run(self) -> None:
        stages = training.train(self._start, self._timeline, self._recipe.seed)
        for k, trained in enumerate(stages):
            self._trained = trained
            self._progress("training", k / training.ITERATIONS, trained.error_rad)

    def model(self) -> ServoModel:
        assert self._trained is not None
        (weights, passive, _), names, base = (
            self._trained,
            self._rig.joint_names,
            self._recipe.start,
        )
        joints = {}
        for k, name in enumerate(names):
            unit = self._start.kp[k] if self._is_delta else 1.0  # N m for one of the output
            joints[name] = JointWeights(
                **{
                    key: _rounded(value[k] / (unit if key in ("linear", "w3", "b3") else 1))
                    for key, value in weights._asdict().items()
                }
            )
        rung = "delta" if self._is_delta else "net"
        network = Network(
            output="delta" if self._is_delta else "torque", samples=SAMPLES, joints=joints
        )
        learned: dict[str, Any] = {
            "format": 2,
            "supply_v": self._supply_v,
            "network": network,
            "fitted": self._provenance().model_copy(update={"rung": rung}),
        }
        if self._is_delta:
            own = {"body": self._body, "highest_supply_v": None}
            return base.model_copy(update=learned | own)
        servos = {
            name: ServoParameters(
                kp=guess.kp,  # only the band's ensemble feels it
                armature=min(passive.armature[k], 1.0),
                friction_viscous=passive.damping[k],
                friction_base=passive.friction[k],
                max_torque=self._start.max_torque[k],
            )
            for k, (name, guess) in enumerate(zip(names, self._guess(), strict=True))
        }
        return ServoModel(
            name=base.name,
            law="pd",
            stiff_friction=False,  # as other simulators have it
            servo=servos[names[0]],
            joints=servos,
            spread=base.spread,
            **learned,
        )

    def _leave_contact_out(self) -> None:
        """A network would take a table that the tip pressed on for the servos' own behaviour."""
        default, names = typical_default(self._cases), self._rig.joint_names
        servos = np.zeros(len(names), SERVO)
        write_parameters(servos, [default.for_joint(name) for name in names], default)
        simulated = [
            np.column_stack([t.simulate(servos[j:], np.zeros(1))[:, 0] for j, t in enumerate(row)])
            for row in self._tracks
        ]
        _, touching = surface.detect(self._cases, self._counts, simulated)
        self._tracks = [
            [t.without(mask) for t in row] for row, mask in zip(self._tracks, touching, strict=True)
        ]

    def _linear(self, model: ServoModel) -> list[LinearServo]:
        return linear_servo(self._rig, model, self._settings, self._supply_v)

    def _guess(self) -> list[LinearServo]:
        """The servos that a network imitates before it has seen any data."""
        start = self._recipe.start
        return self._linear(typical_default(self._cases) if start.law == "pd" else start)

    def _stall_nm(self) -> Floats:
        types = typical_default(self._cases).servo_types(self._rig)
        stall_nm = np.array([each.stall_torque_at(self._supply_v) for each in types])
        return np.asarray(stall_nm * self._settings.torque_limit / 1000)

    def _net_start(self) -> Start:
        """Back-EMF is the joint's damping, so that the torque limit also sets a top speed."""
        guess, zeros = self._guess(), np.zeros(len(self._rig.joints))
        passive = [(each.armature, each.kv + each.damping, each.friction_nm) for each in guess]
        return Start(
            Passive(*np.maximum(passive, _LEAST_PASSIVE).T),
            trains_passive=True,
            is_friction_stiff=False,
            kp=zeros,
            kv=zeros,
            delay_s=zeros,
            max_torque=self._stall_nm(),
            linear=np.array([_pd_weights(each.kp, 0, each.delay_s) for each in guess]),
        )

    def _delta_start(self) -> Start:
        """On a plain actuator, the delta that turns it into the guess. On any other, none."""
        base = self._recipe.start
        ours = LinearServo(*np.transpose(self._linear(base)))
        most_nm = np.array([base.for_joint(name).max_torque for name in self._rig.joint_names])
        linear = np.zeros((len(most_nm), 2 * SAMPLES + 1))
        if self._is_plain:
            for k, (a, b) in enumerate(zip(self._guess(), self._linear(base), strict=True)):
                wanted = _pd_weights(a.kp, a.kv + a.damping - b.damping, a.delay_s)
                linear[k, :-1] = wanted - _pd_weights(b.kp, b.kv, 0)
                linear[k, -1] = -max(a.friction_nm - b.friction_nm, 0) / TRAVEL_RAD
        return Start(
            Passive(*np.array([ours.armature, ours.damping, ours.friction_nm])),
            trains_passive=False,
            is_friction_stiff=base.stiff_friction,
            kp=np.array(ours.kp),
            kv=np.array(ours.kv),
            delay_s=np.array(ours.delay_s),
            max_torque=most_nm if base.law == "pd" else self._stall_nm(),
            linear=linear,
        )


def _pd_weights(kp: float, kv: float, delay_s: float) -> Floats:
    """On the two histories. The goal of `delay_s` ago is that error, less the way gone since."""
    lags = min(delay_s / LAG_S, SAMPLES - 1)
    errors = kp * np.maximum(1 - np.abs(np.arange(SAMPLES) - lags), 0)
    return np.asarray(np.r_[errors, -kv - kp * lags * LAG_S, np.zeros(SAMPLES - 1)])


def _rounded(values: Floats) -> Any:
    return np.vectorize(lambda value: float(f"{value:.{_DIGITS}g}"))(values).tolist()
