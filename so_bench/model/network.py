"""A learned model's network, as its model file stores it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from so_bench.arrays import Floats
from so_bench.errors import BenchError
from so_bench.files import Schema

LAG_S = 0.01  # between two samples of the history
MOST_SAMPLES = 10
# A delta also sees `travel`: the way that the joint has gone, held within this either way. That
# memory lets it hold a joint still, as stiction does, on a simulator with too little friction.
TRAVEL_RAD = 0.001
LEARN_EXTRA = (
    "from the extra `learn`; in so_bench's folder run `make env EXTRAS=learn`, "
    "or `pip install '.[learn]'`"
)


class Weights(NamedTuple):
    """The networks of several joints. The first axis is the joint, and a matrix is (in, out).

    With x the history of position errors and then of velocities, each from now backwards,
    and last a delta's travel:

        output = x · linear + softsign(softsign(x · w1 + b1) · w2 + b2) · w3 + b3
    """

    linear: Floats
    w1: Floats
    b1: Floats
    w2: Floats
    b2: Floats
    w3: Floats
    b3: Floats


class JointWeights(Schema):
    """One joint's part of `Weights`."""

    linear: tuple[float, ...]
    w1: tuple[tuple[float, ...], ...]
    b1: tuple[float, ...]
    w2: tuple[tuple[float, ...], ...]
    b2: tuple[float, ...]
    w3: tuple[float, ...]
    b3: float


class Network(Schema):
    """A small network for each joint. It gives a torque in N m, or a goal's delta in rad."""

    output: Literal["torque", "delta"]
    samples: int = Field(ge=1, le=MOST_SAMPLES)  # of each of the two histories
    joints: dict[str, JointWeights] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        first = next(iter(self.joints.values()))
        x, one, two = 2 * self.samples + (self.output == "delta"), len(first.b1), len(first.b2)
        wanted = {"linear": x, "w1": x, "b1": one, "w2": one, "b2": two, "w3": two}
        for joint, each in self.joints.items():
            for name, size in wanted.items():
                if len(getattr(each, name)) != size:
                    raise ValueError(f"{name} of {joint} needs {size} entries")
            for name, size in (("w1", one), ("w2", two)):
                if any(len(row) != size for row in getattr(each, name)):
                    raise ValueError(f"each row in {name} of {joint} needs {size} entries")
        return self

    @property
    def kind(self) -> str:
        return "an actuator network" if self.output == "torque" else "a delta-action model"

    def weights(self, joint_names: Sequence[str]) -> Weights:
        if missing := [name for name in joint_names if name not in self.joints]:
            raise BenchError(
                f"the model is {self.kind} of the joints {', '.join(self.joints)}, and has not "
                f"learned {', '.join(missing)}; check --model and --rig"
            )
        joints = [self.joints[name] for name in joint_names]
        return Weights(*(np.array([getattr(j, key) for j in joints]) for key in Weights._fields))
