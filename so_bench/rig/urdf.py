"""Write a description as URDF, for robot_state_publisher, rviz and other simulators."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from so_bench.rig.description import ORIGIN, Description, Link, Shape, Vector

_INERTIA_KEYS = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class Drive(NamedTuple):
    """What a hinge's servo can do, and what resists it."""

    effort_nm: float
    velocity_rad_s: float
    damping_nm_s_rad: float = 0.0
    friction_nm: float = 0.0


def to_urdf(description: Description, drives: Mapping[str, Drive]) -> str:
    """The links under a massless root `world`, and a frame `tool`. No mesh files are needed."""
    robot = Element("robot", name=description.name)
    material = SubElement(robot, "material", name="plastic")
    SubElement(material, "color", rgba="0.85 0.85 0.8 1")
    link_names = {link.name for link in description.links}
    joint_names = set(description.hinges)
    world = _claim("world", link_names)
    SubElement(robot, "link", name=world)
    tool = Link(
        name=_claim("tool", link_names),
        parent=description.tool.link,
        position_m=description.tool.position_m,
    )
    for link in (*description.links, tool):
        _add_link(robot, link)
        name = link.hinge.name if link.hinge else _claim(f"{link.name}_mount", joint_names)
        _add_joint(robot, name, link.parent or world, link, drives)
    ElementTree.indent(robot)
    text = _NOT_IN_XML.sub("\ufffd", ElementTree.tostring(robot, encoding="unicode"))
    return f'<?xml version="1.0"?>\n{text}\n'


def _claim(name: str, taken: set[str]) -> str:
    """Reserve a name for something of ours, stepping aside for the user's own."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _add_link(robot: Element, link: Link) -> None:
    element = SubElement(robot, "link", name=link.name)
    if link.mass_kg:
        inertial = SubElement(element, "inertial")
        _add_origin(inertial, link.centre_of_mass_m, ORIGIN)
        SubElement(inertial, "mass", value=repr(link.mass_kg))
        moments = zip(_INERTIA_KEYS, map(repr, link.inertia_kg_m2), strict=True)
        SubElement(inertial, "inertia", dict(moments))
    for shape in link.shapes:
        SubElement(_add_shape(element, "visual", shape), "material", name="plastic")
        _add_shape(element, "collision", shape)


def _add_shape(link: Element, role: str, shape: Shape) -> Element:
    element = SubElement(link, role)
    _add_origin(element, shape.position_m, shape.rpy_rad)
    geometry = SubElement(element, "geometry")
    if shape.kind == "box":
        SubElement(geometry, "box", size=_numbers(shape.size_m))
    elif shape.kind == "sphere":
        SubElement(geometry, "sphere", radius=repr(shape.size_m[0]))
    else:
        radius_m, length_m = shape.size_m
        if shape.kind == "capsule":  # URDF has none, so use the cylinder that encloses it.
            length_m += 2 * radius_m
        SubElement(geometry, "cylinder", radius=repr(radius_m), length=repr(length_m))
    return element


def _add_joint(
    robot: Element, name: str, parent: str, link: Link, drives: Mapping[str, Drive]
) -> None:
    joint = SubElement(robot, "joint", name=name, type="revolute" if link.hinge else "fixed")
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=link.name)
    _add_origin(joint, link.position_m, link.rpy_rad)
    if link.hinge:
        lower, upper = map(repr, link.hinge.range_rad)
        effort, velocity, damping, friction = (f"{each:.4g}" for each in drives[name])
        SubElement(joint, "axis", xyz=_numbers(link.hinge.axis))
        SubElement(joint, "limit", lower=lower, upper=upper, effort=effort, velocity=velocity)
        SubElement(joint, "dynamics", damping=damping, friction=friction)


def _add_origin(element: Element, position_m: Vector, rpy_rad: Vector) -> None:
    SubElement(element, "origin", xyz=_numbers(position_m), rpy=_numbers(rpy_rad))


def _numbers(values: Iterable[float]) -> str:
    return " ".join(map(repr, values))
