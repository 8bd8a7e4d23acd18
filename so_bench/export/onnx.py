"""A learned model's network as an ONNX file.

Run it before every physics step, of at most 5 ms. Values are float32, and joints are in the order
of the metadata's `joints`. Each value in the metadata is JSON.

    error, velocity  (batch, joints, 6)  goal minus position in rad, and speed in rad/s: now, and
                                         every `lag_s` before. The goal is without any delta
    travel           (batch, joints, 1)  for a delta: add velocity * step, clip to ±`travel_rad`
    torque           (batch, joints)     N m; clip to ±`max_torque`, and apply it to the joint
    delta            (batch, joints)     rad; send goal + delta, not clipped to the joint's range

At a reset, fill both histories with their first values, and set `travel` to 0.
"""

import json
from typing import Any

import numpy as np

from so_bench import __version__
from so_bench.errors import BenchError
from so_bench.export.subject import Export, Subject
from so_bench.model.network import LAG_S, LEARN_EXTRA, TRAVEL_RAD

_OPSET, _IR_VERSION = 13, 7  # old enough for any runtime in use

# Operator, inputs and output. The joint is the first axis inside, so that each has its own weights.
_NODES: tuple[tuple[str, tuple[str, ...], str, dict[str, Any]], ...] = (
    ("Transpose", ("inputs",), "x", {"perm": (1, 0, 2)}),
    ("MatMul", ("x", "w1"), "product1", {}),
    ("Add", ("product1", "b1"), "sum1", {}),
    ("Softsign", ("sum1",), "hidden1", {}),
    ("MatMul", ("hidden1", "w2"), "product2", {}),
    ("Add", ("product2", "b2"), "sum2", {}),
    ("Softsign", ("sum2",), "hidden2", {}),
    ("MatMul", ("hidden2", "w3"), "product3", {}),
    ("MatMul", ("x", "linear"), "direct", {}),
    ("Sum", ("product3", "b3", "direct"), "column", {}),
    ("Squeeze", ("column", "last_axis"), "by_joint", {}),
)


def export(subject: Subject) -> Export:
    """The file, and notes on how to use it."""
    model, names = subject.model, subject.rig.joint_names
    if (network := model.network) is None:
        raise BenchError(
            f"--format onnx takes a learned model, and {model.name} is a physical one; "
            "fit with --rung net or --rung delta"
        )
    try:
        from onnx import TensorProto, helper, numpy_helper
    except ModuleNotFoundError:
        raise BenchError(f"--format onnx needs onnx, {LEARN_EXTRA}") from None

    w = network.weights(names)
    constants = w._replace(
        b1=w.b1[:, None],
        b2=w.b2[:, None],
        w3=w.w3[..., None],
        b3=w.b3[:, None, None],
        linear=w.linear[..., None],
    )
    shape, past = ("batch", len(names)), f"now and every {LAG_S:g} s before"
    inputs = {
        "error": (network.samples, f"rad, goal minus position, {past}"),
        "velocity": (network.samples, f"rad/s, {past}"),
    }
    if network.output == "delta":
        inputs["travel"] = (1, f"rad, clip(travel + velocity * step, ±{TRAVEL_RAD:g}), from 0")
    nodes = [
        helper.make_node("Concat", list(inputs), ["inputs"], axis=2),
        *(helper.make_node(kind, given, [out], **more) for kind, given, out, more in _NODES),
        helper.make_node("Transpose", ["by_joint"], [network.output], perm=(1, 0)),
    ]
    unit = "N m, on the joint" if network.output == "torque" else "rad, to add to the goal"
    graph = helper.make_graph(
        nodes,
        model.name,
        [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, (*shape, size), what)
            for name, (size, what) in inputs.items()
        ],
        [helper.make_tensor_value_info(network.output, TensorProto.FLOAT, shape, unit)],
        [
            *(numpy_helper.from_array(np.float32(v), k) for k, v in constants._asdict().items()),
            numpy_helper.from_array(np.array([2], dtype=np.int64), "last_axis"),
        ],
    )
    file = helper.make_model(
        graph,
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="so_bench",
        producer_version=__version__,
        doc_string=f"{network.kind.capitalize()}. Run it before every physics step.",
    )
    facts: dict[str, object] = {"joints": names, "lag_s": LAG_S}
    if network.output == "torque":
        servos = [model.for_joint(name) for name in names]
        facts |= {
            "armature": [each.armature for each in servos],
            "damping": [each.friction_viscous for each in servos],
            "frictionloss": [each.friction_base for each in servos],
            "max_torque": [each.max_torque for each in servos],
        }
        use = (
            "give the joints the armature, damping, frictionloss and max_torque that are in the "
            "file's metadata"
        )
    else:
        facts["travel_rad"] = TRAVEL_RAD
        beneath = model.fitted.results.get("start") if model.fitted else None
        use = (
            "the file holds only the delta; use it in a simulator that runs "
            f"{beneath or 'the model beneath'}"
        )
    helper.set_model_props(file, {key: json.dumps(value) for key, value in facts.items()})
    return Export("", (use,), data=file.SerializeToString())
