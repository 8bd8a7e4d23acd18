"""A self-contained MJCF for plain MuJoCo: the rig's links as boxes, with plain servos."""

from xml.etree import ElementTree

from so_bench.export import plain
from so_bench.export.plain_fit import fit_plain
from so_bench.export.subject import Export, Subject
from so_bench.model.plant import fitted_spec
from so_bench.model.servo import MAX_STEP_S


def export(subject: Subject) -> Export:
    spec = fitted_spec(subject.rig, subject.model, shapes=True)
    spec.option.timestep = MAX_STEP_S
    spec.compile()
    # The servos are added as text. MuJoCo 4 would write actuators that MuJoCo 3 cannot read.
    root = ElementTree.fromstring(spec.to_xml())
    hinges = {each.get("name"): each for each in root.iter("joint")}
    actuators = ElementTree.SubElement(root, "actuator")
    servos, loss_deg = fit_plain(subject)
    for joint, servo in zip(subject.rig.joints, servos, strict=True):
        limits = plain.numbers(*joint.range_rad)
        hinges[joint.name].attrib.update(
            plain.joint_attributes(servo, MAX_STEP_S), limited="true", range=limits
        )
        names = {"name": joint.name, "joint": joint.name, "ctrlrange": limits}
        values = plain.actuator_attributes(servo, MAX_STEP_S)
        ElementTree.SubElement(actuators, "position", names | values)
    ElementTree.indent(root)
    notes = (
        *plain.notes_on(servos),
        "the exported links are boxes; to keep your own MJCF with its meshes, give it as --into",
    )
    return Export(ElementTree.tostring(root, encoding="unicode") + "\n", notes, loss_deg)
