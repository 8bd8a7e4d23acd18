"""A small branched robot, written as MJCF or URDF, with a rig file for it.

Its leg hangs from the trunk, its neck falls onto a stop when limp, and its whisker has no servo.
"""

import math

import yaml

# Link, parent, joint, its position in m, its range in degrees, the link's middle, and its mass.
LINKS = (
    ("trunk", None, None, (0, 0, 0), None, (0, 0, 0), 0.5),
    ("thigh", "trunk", "Hip", (0, 0.06, 0), (-60, 60), (0, 0, -0.04), 0.08),
    ("shin", "thigh", "knee", (0, 0, -0.08), (0, 110), (0, 0, -0.04), 0.06),
    ("head", "trunk", "neck", (0.04, -0.06, 0), (-20, 20), (0.08, 0, 0), 0.35),
    ("bristle", "head", "whisker", (0.1, 0, 0.04), (-45, 45), (0, 0, 0.01), 0.005),
)
JOINTS = {
    "Hip": {"servo_id": 11, "zero_count": 2048},
    "knee": {"servo_id": 12, "zero_count": 1500, "sign": -1},
    "neck": {"servo_id": 30, "zero_count": 2200},
}


def _text(numbers):
    return " ".join(map(str, numbers))


def mjcf(shapes=True, parent=None):
    """`shapes` is True for spheres, False for none, or the name of a mesh file."""
    bodies = ""
    for link, _, joint, position, limits, middle, mass in (k for k in LINKS if k[1] == parent):
        shape = {True: 'size="0.015"', False: ""}.get(shapes, 'type="mesh" mesh="part"')
        bodies += (
            f'<body name="{link}" pos="{_text(position)}">'
            f'<inertial pos="{_text(middle)}" mass="{mass}" diaginertia="5e-5 5e-5 5e-5"/>'
            + (
                f'<joint name="{joint}" axis="0 1 0" range="{_text(limits)}"/>'
                if joint
                else "<freejoint/>"
            )
            + f'<geom pos="{_text(middle)}" {shape}/>' * bool(shape)
            + f"{mjcf(shapes, link)}</body>"
        )
    if parent:
        return bodies
    asset = f'<asset><mesh name="part" file="{shapes}"/></asset>' * isinstance(shapes, str)
    return f"<mujoco>{asset}<worldbody>{bodies}</worldbody></mujoco>"


def urdf(shapes=True):
    shape = {True: '<sphere radius="0.015"/>', False: ""}.get(
        shapes, f'<mesh filename="{shapes}"/>'
    )
    text = ""
    for link, parent, joint, position, limits, middle, mass in LINKS:
        origin = f'<origin xyz="{_text(middle)}"/>'
        text += (
            f'<link name="{link}"><inertial>{origin}<mass value="{mass}"/>'
            '<inertia ixx="5e-5" iyy="5e-5" izz="5e-5" ixy="0" ixz="0" iyz="0"/></inertial>'
            + f"<collision>{origin}<geometry>{shape}</geometry></collision>" * bool(shape)
            + "</link>"
        )
        if joint:
            low, high = map(math.radians, limits)
            text += (
                f'<joint name="{joint}" type="revolute">'
                f'<limit lower="{low}" upper="{high}" effort="1" velocity="5"/>'
                f'<origin xyz="{_text(position)}"/>'
                f'<parent link="{parent}"/><child link="{link}"/><axis xyz="0 1 0"/></joint>'
            )
    return f'<robot name="small">{text}</robot>'


def write_rig(folder, form="urdf", shapes=True, joints=JOINTS, edit=("", ""), **keys):
    """The rig file's path. `edit` replaces a text in the model."""
    folder.mkdir(parents=True, exist_ok=True)
    model = folder / {"urdf": "robot.urdf", "mjcf": "robot.xml"}[form]
    model.write_text({"urdf": urdf, "mjcf": mjcf}[form](shapes).replace(*edit))
    content = {"kind": "custom", form: model.name, "joints": joints, **keys}
    (folder / "small.yaml").write_text(yaml.safe_dump(content, sort_keys=False))
    return str(folder / "small.yaml")
