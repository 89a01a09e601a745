"""A whole person: body, hair, clothes, posture, wheelchair and belongings."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import pi

import numpy as np

from edge_daemon.classes import ClassName
from edge_daemon.frames import Array
from edge_daemon.training.simulator import bodies
from edge_daemon.training.simulator.bodies import Body
from edge_daemon.training.simulator.carrying import Carrier, Load
from edge_daemon.training.simulator.geometry import (
    BALL,
    CONE,
    CUBE,
    CUSHION,
    CYLINDER,
    DRAPES,
    LUMPS,
    TYRE,
    Assembly,
    Part,
    Rng,
    any_of,
    chance,
    material,
    pick,
    placement,
)
from edge_daemon.training.simulator.items import Workshop
from edge_daemon.training.simulator.poses import Activity, Posture

WHEELCHAIR_SEAT_M = 0.5


@dataclass(frozen=True)
class Thing:
    """Something placed in the world, with the class that a detector should give it."""

    label: ClassName | None
    shape: Assembly
    head: Assembly = field(default_factory=Assembly)
    head_centre: Array | None = None
    head_radius_m: float = 0
    traits: frozenset[str] = frozenset()  # child, wheelchair, dark_head


def _headwear(rng: Rng, body: Body, reflectance: float) -> Assembly:
    deep, wide, high = body.head_size
    wear = Assembly(reflectance)
    style = pick(
        rng, {"bald": 0.6, "short": 5, "full": 1.5, "long": 2.5, "bun": 0.8, "cap": 0.7, "hat": 0.4, "hood": 1}
    )
    if style == "bald":
        return wear
    extra = rng.uniform(0.03, 0.08) if style in ("full", "hood") else rng.uniform(0.005, 0.035)
    wear.add(BALL, (-0.02, 0, 0.17 * high), (deep + extra, wide + extra, 0.72 * high + extra))
    if style in ("long", "hood"):
        length = rng.uniform(0.22, 0.42)
        wear.add(
            any_of(rng, DRAPES), (-0.05, 0, 0.08 - length / 2), (0.85 * deep, wide + rng.uniform(0.02, 0.1), length)
        )
    elif style == "bun":
        wear.add(BALL, (-0.55 * deep, 0, rng.uniform(-0.03, 0.11)), (0.11, 0.09, rng.uniform(0.08, 0.18)))
    elif style == "cap":
        wear.add(CYLINDER, (0.5 * deep, 0, 0.2 * high), (0.18, wide, 0.012))
    elif style == "hat":
        brim = rng.uniform(0.25, 0.38)
        wear.add(CYLINDER, (0, 0, 0.25 * high), (brim, brim, 0.012))
        wear.add(CONE, (0, 0, 0.45 * high), (deep + 0.02, wide + 0.04, 0.1))
    return wear


def _wheelchair(rng: Rng) -> Assembly:
    chair = Assembly(material(rng, 0.2))
    half = rng.uniform(0.26, 0.33)
    chair.add(CUBE, (0.1, 0, WHEELCHAIR_SEAT_M - 0.04), (0.45, 2 * half - 0.08, 0.06))
    back = rng.uniform(0.35, 0.6)
    chair.add(CUSHION, (-0.19, 0, WHEELCHAIR_SEAT_M + back / 2), (0.07, 2 * half - 0.08, back))
    chair.add(CUBE, (0.58, 0, 0.08), (0.18, 0.36, 0.02))
    for y in (-half, half):
        chair.add(TYRE, (-0.05, y, 0.3), (0.6, 0.6, 0.05), roll=pi / 2)
        chair.add(CUBE, (0.06, 0.88 * y, 0.72), (0.34, 0.05, 0.04))
        chair.rod((-0.2, 0.75 * y, 0.92), (-0.38, 0.75 * y, 0.92), 0.03)
        chair.rod((0.35, 0.8 * y, 0.48), (0.48, 0.7 * y, 0.02), 0.03)
    return chair


@dataclass(frozen=True)
class Person:
    body: Body
    posture: Posture
    seat_m: float | None
    reflectances: tuple[float, float, float]  # of the face, the top and the legs
    headwear: Assembly
    worn: dict[int, Assembly]  # by joint
    vehicle: Assembly
    loads: list[Load]
    traits: frozenset[str]

    @classmethod
    def sample(
        cls,
        workshop: Workshop,
        activity: Activity,
        carrying: Sequence[str] = (),
        child: bool = False,
        seat_m: float | None = None,
    ) -> "Person":
        rng = workshop.rng
        body, posture = Body.sample(rng, child), Posture.sample(rng, activity)
        size = body.height_m / 1.75
        hair, top = material(rng, 0.27), material(rng, 0.04)
        veiled = hair < 0.02 and chance(rng, 0.4)
        worn = {bodies.CHEST: Assembly(top), bodies.PELVIS: Assembly(top)}
        if chance(rng, 0.25):  # a hood, scarf or high collar
            collar = (rng.uniform(0.18, 0.28) * size, rng.uniform(0.2, 0.3) * size, 0.15 * size)
            worn[bodies.CHEST].add(any_of(rng, LUMPS), (rng.uniform(-0.07, 0.03), 0, 0.16 * size), collar)
        if activity in ("walking", "standing") and chance(rng, 0.35):  # a loose jacket, coat or skirt
            length = rng.uniform(0.55, 1.1) * size
            hem = (rng.uniform(0.3, 0.42) * size, rng.uniform(0.42, 0.56) * size, length)
            worn[bodies.PELVIS].add(any_of(rng, DRAPES), (0.02, 0, 0.38 * size - length / 2), hem)
        carrier = Carrier(workshop, body, posture)
        rolling = activity == "wheelchair"
        headwear = _headwear(rng, body, hair)
        traits = {"child": child, "wheelchair": rolling, "dark_head": hair < 0.02 and bool(headwear.parts)}
        return cls(
            body=body,
            posture=posture,
            seat_m=WHEELCHAIR_SEAT_M if rolling else seat_m,
            reflectances=(hair if veiled else rng.uniform(0.4, 1), top, material(rng, 0.12)),
            headwear=headwear,
            worn=worn,
            vehicle=_wheelchair(rng) if rolling else Assembly(),
            loads=[load for label in carrying if (load := carrier.carry(label))],
            traits=frozenset(name for name, present in traits.items() if present),
        )

    def veiled(self) -> "Person":
        """The same person with a head that returns no depth at all."""
        headwear = Assembly(parts=[part._replace(reflectance=0) for part in self.headwear.parts])
        return replace(self, reflectances=(0, *self.reflectances[1:]), headwear=headwear)

    def things(self, x: float, y: float, heading: float, phase: float = 0, pace: float = 1) -> list[Thing]:
        """The person on a spot of the floor, followed by what they carry."""
        vertices, frames = self.body.posed(self.posture.rotations(phase, pace))
        pelvis_m = -vertices[:, 2].min() if self.seat_m is None else self.seat_m + 0.055 * self.body.height_m
        to_world = placement((x, y, pelvis_m), heading)
        meshes = bodies.head_top_and_legs(vertices)
        face, *rest = (Part(mesh, to_world, shade) for mesh, shade in zip(meshes, self.reflectances, strict=True))
        shape, head = Assembly(parts=rest), Assembly(parts=[face])
        for joint, garment in self.worn.items():
            shape.include(garment, to_world @ frames[joint])
        head_frame = to_world @ frames[bodies.HEAD] @ placement(tuple(self.body.head_centre))
        head.include(self.headwear, head_frame)
        radius_m = float(np.mean(self.body.head_size)) / 2
        return [
            Thing("person", shape, head, head_frame[:3, 3], radius_m, self.traits),
            *(Thing(load.item.label, load.item.shape.moved(to_world @ load.transform(frames))) for load in self.loads),
            Thing(None, self.vehicle.moved(placement((x, y, 0), heading))),
        ]
