"""A URDF with joint dynamics and the fitted link masses."""

from xml.etree import ElementTree

from so_bench.export.subject import Export, Subject
from so_bench.rig.urdf import to_urdf


def export(subject: Subject) -> Export:
    rig, body = subject.rig, subject.model.body_for(subject.rig.design)
    links = []
    for link in rig.description.links:
        factor = body.link_mass.get(link.name, 1.0)
        inertia = tuple(factor * each for each in link.inertia_kg_m2)
        links.append(
            link.model_copy(update={"mass_kg": factor * link.mass_kg, "inertia_kg_m2": inertia})
        )
    robot = ElementTree.fromstring(
        to_urdf(rig.description.model_copy(update={"links": tuple(links)}))
    )
    hinges = {joint.get("name"): joint for joint in robot.iter("joint")}
    for name, servo, stall_nm in zip(
        rig.joint_names, subject.servos, subject.stall_nm, strict=True
    ):
        parameters = subject.model.for_joint(name)
        free_rad_s = 4.7 if subject.model.law == "pd" else subject.supply_v / parameters.kt
        for limit in hinges[name].iter("limit"):
            limit.set("effort", f"{stall_nm:.4g}")
            limit.set("velocity", f"{min(free_rad_s, parameters.max_velocity):.4g}")
        ElementTree.SubElement(
            hinges[name],
            "dynamics",
            damping=f"{servo.damping + servo.kv:.4g}",
            friction=f"{servo.friction_nm:.4g}",
        )
    ElementTree.indent(robot)
    gains = ", ".join(
        f"{name} {servo.kp:.1f}"
        for name, servo in zip(rig.joint_names, subject.servos, strict=True)
    )
    notes = (
        "damping includes the motor's back-EMF, and friction is that at the joint's usual load",
        f"URDF has no place for the position gain in N·m/rad ({gains}), or the rotor's inertia",
    )
    return Export(
        f'<?xml version="1.0"?>\n{ElementTree.tostring(robot, encoding="unicode")}\n', notes
    )
