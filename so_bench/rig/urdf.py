"""Write a description as URDF, for robot_state_publisher, rviz and other simulators."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from so_bench.rig.description import ORIGIN, Description, Hinge, Link, Mesh, Shape, Vector

_INERTIA_KEYS = ("ixx", "iyy", "izz", "ixy", "ixz", "iyz")
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class Drive(NamedTuple):
    """What a hinge's servo can do, and what resists it."""

    effort_nm: float
    velocity_rad_s: float
    damping_nm_s_rad: float = 0.0
    friction_nm: float = 0.0


class Style(NamedTuple):
    """How a URDF names and draws its links."""

    root: str = "world"
    prefix: str = ""  # of every other link's name
    rgba: tuple[float, float, float, float] = (0.85, 0.85, 0.8, 1)
    visuals: Mapping[str, Sequence[Mesh | Shape]] = {}  # by link; by default its shapes
    has_collisions: bool = True


_PLAIN = Style()


def to_urdf(description: Description, drives: Mapping[str, Drive], style: Style = _PLAIN) -> str:
    """The links under a massless root, and a frame `tool`. Only `style` brings in mesh files."""
    robot = Element("robot", name=description.name)
    material = SubElement(robot, "material", name="plastic")
    SubElement(material, "color", rgba=_numbers(style.rgba))
    links, joint_names = with_tool(description), set(description.hinges)
    root = _claim(style.root, {style.prefix + link.name for link in links})
    SubElement(robot, "link", name=root)
    for link in links:
        _add_link(robot, link, style)
        name = link.hinge.name if link.hinge else _claim(f"{link.name}_mount", joint_names)
        joint = SubElement(robot, "joint", name=name, type="revolute" if link.hinge else "fixed")
        SubElement(joint, "parent", link=style.prefix + link.parent if link.parent else root)
        SubElement(joint, "child", link=style.prefix + link.name)
        _add_origin(joint, link.position_m, link.rpy_rad)
        if link.hinge:
            _add_hinge(joint, link.hinge, drives[name])
    ElementTree.indent(robot)
    text = _NOT_IN_XML.sub("\ufffd", ElementTree.tostring(robot, encoding="unicode"))
    return f'<?xml version="1.0"?>\n{text}\n'


def with_tool(description: Description) -> tuple[Link, ...]:
    """The links, and a massless one at the tool."""
    name = _claim("tool", {link.name for link in description.links})
    tool = description.tool
    return *description.links, Link(name=name, parent=tool.link, position_m=tool.position_m)


def _claim(name: str, taken: set[str]) -> str:
    """Reserve a name for something of ours, stepping aside for the user's own."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name


def _add_link(robot: Element, link: Link, style: Style) -> None:
    element = SubElement(robot, "link", name=style.prefix + link.name)
    if link.mass_kg:
        inertial = SubElement(element, "inertial")
        _add_origin(inertial, link.centre_of_mass_m, ORIGIN)
        SubElement(inertial, "mass", value=repr(link.mass_kg))
        moments = zip(_INERTIA_KEYS, map(repr, link.inertia_kg_m2), strict=True)
        SubElement(inertial, "inertia", dict(moments))
    for part in style.visuals.get(link.name, link.shapes):
        SubElement(_add_shape(element, "visual", part), "material", name="plastic")
    for shape in link.shapes if style.has_collisions else ():
        _add_shape(element, "collision", shape)


def _add_shape(link: Element, role: str, shape: Mesh | Shape) -> Element:
    element = SubElement(link, role)
    _add_origin(element, shape.position_m, shape.rpy_rad)
    geometry = SubElement(element, "geometry")
    if isinstance(shape, Mesh):
        uri = Path(shape.file).absolute().as_uri()
        SubElement(geometry, "mesh", filename=uri, scale=_numbers(shape.scale))
    elif shape.kind == "box":
        SubElement(geometry, "box", size=_numbers(shape.size_m))
    elif shape.kind == "sphere":
        SubElement(geometry, "sphere", radius=repr(shape.size_m[0]))
    else:
        radius_m, length_m = shape.size_m
        if shape.kind == "capsule":  # URDF has none, so use the cylinder that encloses it.
            length_m += 2 * radius_m
        SubElement(geometry, "cylinder", radius=repr(radius_m), length=repr(length_m))
    return element


def _add_hinge(joint: Element, hinge: Hinge, drive: Drive) -> None:
    lower, upper = map(repr, hinge.range_rad)
    effort, velocity, damping, friction = (f"{each:.4g}" for each in drive)
    SubElement(joint, "axis", xyz=_numbers(hinge.axis))
    SubElement(joint, "limit", lower=lower, upper=upper, effort=effort, velocity=velocity)
    SubElement(joint, "dynamics", damping=damping, friction=friction)


def _add_origin(element: Element, position_m: Vector, rpy_rad: Vector) -> None:
    SubElement(element, "origin", xyz=_numbers(position_m), rpy=_numbers(rpy_rad))


def _numbers(values: Iterable[float]) -> str:
    return " ".join(map(repr, values))
