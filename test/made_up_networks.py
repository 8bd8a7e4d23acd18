"""Learned models with made-up weights, which need no training."""

import numpy as np

from so_bench.model.network import JointWeights, Network, Weights
from so_bench.model.parameters import ServoModel, ServoParameters, load_model

SAMPLES, HIDDEN = 4, 5
PD = ServoModel(
    name="pd",
    law="pd",
    supply_v=12,
    stiff_friction=False,
    servo=ServoParameters(
        kp=14, kv=0.3, armature=0.03, friction_viscous=0.9, friction_base=0.1, max_torque=2.5
    ),
)


def with_network(base, joints, output, linear=(), *, bias=0.0, size=0.0):
    """`linear` maps an input's index to its weight. `size` is that of a random part."""
    random, inputs = np.random.default_rng(0), 2 * SAMPLES + (output == "delta")
    usual = np.array([0.03] * SAMPLES + [1.0] * SAMPLES + [0.001])[:inputs, None]
    direct = np.array([dict(linear).get(k, 0.0) for k in range(inputs)])

    def weights():
        shapes = ((inputs, HIDDEN), HIDDEN, (HIDDEN, HIDDEN), HIDDEN, HIDDEN)
        w1, b1, w2, b2, w3 = (random.normal(size=shape) for shape in shapes)
        arrays = Weights(direct, w1 / usual, b1, w2, b2, size * w3, np.array(bias))
        return JointWeights(**{name: each.tolist() for name, each in arrays._asdict().items()})

    network = Network(output=output, samples=SAMPLES, joints={name: weights() for name in joints})
    return base.model_copy(update={"format": 2, "name": output, "network": network})


def servo_like(output, joints):
    """A soft, late servo with a random part: as a torque, or as a delta on `stock`."""
    if output == "torque":
        return with_network(PD, joints, output, {0: 4, 2: 10, SAMPLES: -0.4}, size=0.1)
    stock = load_model("stock")
    nm = {0: 4 - stock.servo.kp, 2: 10, SAMPLES: stock.servo.kv - 0.8, 2 * SAMPLES: -50}
    linear = {k: each / stock.servo.kp for k, each in nm.items()}
    return with_network(stock, joints, output, linear, size=0.1 / stock.servo.kp)


def saved(model, folder):
    path = folder / f"{model.name}.json"
    path.write_text(model.model_dump_json())
    return path


def swings(joints, ticks=100):
    """A goal for each tick of 20 ms."""
    return 0.3 * np.sin(np.arange(ticks)[:, None] * np.linspace(0.05, 0.12, joints))
