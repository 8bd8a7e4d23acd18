"""A mechanism as a tree of rigid links. The MuJoCo model and the URDF are both built from it."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from so_bench.files import Schema, unknown

Vector = tuple[float, float, float]
Name = Annotated[str, Field(min_length=1)]

ORIGIN: Vector = (0.0, 0.0, 0.0)
PENDULUM_JOINT = "pendulum"
PENDULUM_RANGE_RAD = (-math.radians(120), math.radians(120))

_SIZE_LENGTHS = {"box": 3, "cylinder": 2, "capsule": 2, "sphere": 1}
# A thin rod has no inertia about its own length, but MuJoCo wants every moment positive.
TINY_INERTIA_KG_M2 = 1e-12


class Shape(Schema):
    """A primitive in its link's frame, both drawn and collided.

    `size_m` holds a box's three full edges, a sphere's radius, or the radius and length (along z,
    without caps) of a cylinder or capsule.
    """

    kind: Literal["box", "cylinder", "capsule", "sphere"] = "box"
    size_m: tuple[Annotated[float, Field(gt=0)], ...]
    position_m: Vector = ORIGIN
    rpy_rad: Vector = ORIGIN

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if len(self.size_m) != (wanted := _SIZE_LENGTHS[self.kind]):
            raise ValueError(f"a {self.kind}'s size_m has {wanted} numbers, got {self.size_m}")
        return self

    def grown(self, margin_m: float) -> Self:
        """Larger by `margin_m` on every side."""
        radii = self.size_m[:0] if self.kind == "box" else self.size_m[:1]
        lengths = self.size_m[len(radii) :]
        size_m = (*(r + margin_m for r in radii), *(each + 2 * margin_m for each in lengths))
        return self.model_copy(update={"size_m": size_m})


class Mesh(Schema):
    """A mesh file, scaled and then placed in its link's frame."""

    file: str  # an absolute path
    scale: Vector = (1.0, 1.0, 1.0)
    position_m: Vector = ORIGIN
    rpy_rad: Vector = ORIGIN


class Visual(Schema):
    """How a user's model draws one link, where it does so with meshes. Only viewers use it."""

    link: str
    parts: tuple[Mesh | Shape, ...]


class Hinge(Schema):
    """A revolute joint through its link's origin, with `axis` in the link's frame."""

    name: Name
    axis: Vector
    range_rad: tuple[float, float]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not math.isclose(math.hypot(*self.axis), 1.0, abs_tol=1e-6):
            raise ValueError(f"axis must have length 1, got {self.axis}")
        if self.range_rad[0] >= self.range_rad[1]:
            raise ValueError(f"range_rad must go from low to high, got {self.range_rad}")
        return self


class Link(Schema):
    """A rigid body, posed in its parent's frame (the world's, without one) at hinge angle zero.

    `rpy_rad` turns about the fixed x, y and z axes in that order, as in URDF. `inertia_kg_m2` is
    xx, yy, zz, xy, xz, yz, about the centre of mass and along the link's axes.
    """

    name: Name
    parent: str | None = None
    position_m: Vector = ORIGIN
    rpy_rad: Vector = ORIGIN
    hinge: Hinge | None = None
    mass_kg: float = Field(default=0.0, ge=0)
    centre_of_mass_m: Vector = ORIGIN
    inertia_kg_m2: tuple[float, float, float, float, float, float] = (0.0,) * 6
    shapes: tuple[Shape, ...] = ()


class Tool(Schema):
    """The point whose error and sag are reported, and where a payload hangs."""

    link: str
    position_m: Vector


class Description(Schema):
    """Links in an order where parents come first. The world's z is up.

    `overlapping` has the pairs of links that are not checked against each other.
    """

    format: Literal[1] = 1
    name: Name
    links: tuple[Link, ...] = Field(min_length=1)
    tool: Tool
    overlapping: tuple[tuple[str, str], ...] = ()
    visuals: tuple[Visual, ...] = ()

    @property
    def hinges(self) -> dict[str, Hinge]:
        """The hinges by name, from the base outwards."""
        return {link.hinge.name: link.hinge for link in self.links if link.hinge}

    def hinges_above(self) -> dict[str | None, tuple[Hinge, ...]]:
        """By link, the hinges that move it, from the base outwards. None is the world."""
        above: dict[str | None, tuple[Hinge, ...]] = {None: ()}
        for link in self.links:
            above[link.name] = above[link.parent] + ((link.hinge,) if link.hinge else ())
        return above

    @model_validator(mode="after")
    def _check_tree(self) -> Self:
        seen: list[str] = []
        for link in self.links:
            if link.name in seen:
                raise ValueError(f"link {link.name!r} appears twice")
            if link.parent is not None and link.parent not in seen:
                raise ValueError(f"{link.name}: {unknown('parent', link.parent, seen)}")
            seen.append(link.name)
        if self.tool.link not in seen:
            raise ValueError(f"tool: {unknown('link', self.tool.link, seen)}")
        names = [link.hinge.name for link in self.links if link.hinge]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"hinge {name!r} appears twice")
        return self


def describe_pendulum(mass_kg: float, length_m: float, arm_mass_kg: float) -> Description:
    """A point mass m at the end of a uniform rod of mass a and length l, hanging at angle zero.

    About the pivot the inertia is (m + a/3)·l², and gravity's torque is -(m + a/2)·g·l·sin(q).
    """
    total_kg = mass_kg + arm_mass_kg
    centre_m = (mass_kg + arm_mass_kg / 2) * length_m / total_kg
    about_pivot = (mass_kg + arm_mass_kg / 3) * length_m**2
    across = max(about_pivot - total_kg * centre_m**2, TINY_INERTIA_KG_M2)
    servo = Shape(size_m=(0.025, 0.035, 0.045), position_m=(0.0, 0.03, 0.0125))
    arm = Link(
        name="arm",
        parent="base",
        hinge=Hinge(name=PENDULUM_JOINT, axis=(0.0, 1.0, 0.0), range_rad=PENDULUM_RANGE_RAD),
        mass_kg=total_kg,
        centre_of_mass_m=(0.0, 0.0, -centre_m),
        inertia_kg_m2=(across, across, TINY_INERTIA_KG_M2, 0.0, 0.0, 0.0),
        shapes=(
            Shape(size_m=(0.015, 0.008, length_m), position_m=(0.0, 0.0, -length_m / 2)),
            Shape(kind="sphere", size_m=(0.02,), position_m=(0.0, 0.0, -length_m)),
        ),
    )
    return Description(
        name="pendulum",
        links=(Link(name="base", shapes=(servo,)), arm),
        tool=Tool(link="arm", position_m=(0.0, 0.0, -length_m)),
    )
