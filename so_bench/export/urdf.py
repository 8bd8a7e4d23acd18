"""A URDF with joint dynamics and the fitted link masses."""

from so_bench.export.subject import Export, Subject
from so_bench.rig.urdf import Drive, to_urdf


def export(subject: Subject) -> Export:
    rig, body = subject.rig, subject.model.body_for(subject.rig.design)
    links = []
    for link in rig.description.links:
        factor = body.link_mass.get(link.name, 1.0)
        inertia = tuple(factor * each for each in link.inertia_kg_m2)
        links.append(
            link.model_copy(update={"mass_kg": factor * link.mass_kg, "inertia_kg_m2": inertia})
        )
    drives, types = {}, subject.model.servo_types(rig)
    for k, (name, servo) in enumerate(zip(rig.joint_names, subject.servos, strict=True)):
        parameters = subject.model.for_joint(name)
        # In V s/rad. The law `pd` has no motor, so the data sheet's stands in.
        is_pd = subject.model.law == "pd"
        back_emf = types[k].rated_v / types[k].no_load_speed_rad_s if is_pd else parameters.kt
        top_rad_s = min(subject.supply_v / back_emf, parameters.max_velocity)
        damping = servo.damping + servo.kv
        drives[name] = Drive(subject.stall_nm[k], top_rad_s, damping, servo.friction_nm)
    gains = ", ".join(
        f"{name} {servo.kp:.1f}"
        for name, servo in zip(rig.joint_names, subject.servos, strict=True)
    )
    notes = (
        "damping includes the motor's back-EMF, and friction is that at the joint's usual load",
        f"URDF has no place for the position gain in N·m/rad ({gains}), or the rotor's inertia",
    )
    return Export(
        to_urdf(rig.description.model_copy(update={"links": tuple(links)}), drives), notes
    )
