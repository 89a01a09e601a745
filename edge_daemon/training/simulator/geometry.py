"""Transforms, unit meshes and the assemblies made of them.

Units are metres and radians. z is up; a body or a piece of furniture faces +x, with +y on its left.
"""

from dataclasses import dataclass, field
from math import atan2, cos, hypot, pi, sin
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from edge_daemon.frames import Array

Triple = tuple[float, float, float]
Rng = np.random.Generator
T = TypeVar("T")

ORIGIN: Triple = (0.0, 0.0, 0.0)


def chance(rng: Rng, probability: float) -> bool:
    return rng.random() < probability


def pick(rng: Rng, weights: dict[T, float]) -> T:
    left = rng.random() * sum(weights.values())
    for choice, weight in weights.items():
        left -= weight
        if left < 0:
            return choice
    return choice


def placement(
    position: Triple = ORIGIN, yaw: float = 0, pitch: float = 0, roll: float = 0, size: Triple = (1, 1, 1)
) -> Array:
    """Scale, roll about x, pitch about y (positive bows forward), yaw about z, then move."""
    cy, sy, cp, sp, cr, sr = cos(yaw), sin(yaw), cos(pitch), sin(pitch), cos(roll), sin(roll)
    a, b, c = size
    return np.array(
        [
            [a * cy * cp, b * (cy * sp * sr - sy * cr), c * (cy * sp * cr + sy * sr), position[0]],
            [a * sy * cp, b * (sy * sp * sr + cy * cr), c * (sy * sp * cr - cy * sr), position[1]],
            [-a * sp, b * cp * sr, c * cp * cr, position[2]],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


class Mesh(NamedTuple):
    vertices: Array
    faces: NDArray[np.int32]


def _lathe(radii: Array, heights: Array, sides: int, start: float = 0) -> Mesh:
    angles = start + np.arange(sides) * 2 * pi / sides
    rings = np.stack([np.outer(radii, np.cos(angles)), np.outer(radii, np.sin(angles))], axis=-1)
    vertices = np.column_stack([rings.reshape(-1, 2), np.repeat(heights, sides)])
    ring, side = np.divmod(np.arange((len(radii) - 1) * sides), sides)
    here, beside = ring * sides + side, ring * sides + (side + 1) % sides
    faces = np.concatenate(
        [np.column_stack([here, beside, here + sides]), np.column_stack([beside, beside + sides, here + sides])]
    )
    return Mesh(vertices, faces.astype(np.int32))


def _solid(bottom: float, top: float, sides: int, start: float = 0) -> Mesh:
    return _lathe(np.array([0, bottom, top, 0]), np.array([-0.5, -0.5, 0.5, 0.5]), sides, start)


def _rumpled(mesh: Mesh, seed: int, strength: float, frequency: Triple) -> Mesh:
    rng = np.random.default_rng(seed)
    waves = np.sin(mesh.vertices @ (rng.normal(size=(6, 3)) * frequency).T + rng.uniform(0, 2 * pi, 6))
    return Mesh(mesh.vertices * (1 + strength * waves.mean(axis=1, keepdims=True)), mesh.faces)


_LATITUDES = np.linspace(-pi / 2, pi / 2, 9)
CUBE = _solid(0.5**0.5, 0.5**0.5, 4, pi / 4)
CYLINDER = _solid(0.5, 0.5, 12)
ROD = _solid(0.5, 0.5, 5)
CONE = _solid(0.5, 0.3, 12)
SPIKE = _solid(0.5, 0.12, 8)
BALL = _lathe(np.cos(_LATITUDES) / 2, np.sin(_LATITUDES) / 2, 12)
CUSHION = Mesh(np.sign(BALL.vertices) * np.abs(BALL.vertices.round(9) * 2) ** 0.45 / 2, BALL.faces)
CANOPY = _lathe(np.cos(_LATITUDES[4:]) / 2, np.sin(_LATITUDES[4:]) - 0.5, 8)
MUG = _lathe(np.array([0, 0.4, 0.5, 0.43, 0.38, 0]), np.array([-0.5, -0.5, 0.5, 0.5, 0.1, 0.1]), 10)
TYRE = _lathe(np.array([0.43, 0.5, 0.5, 0.43, 0.43]), np.array([-0.5, -0.5, 0.5, 0.5, -0.5]), 14)
SHEET = Mesh(
    np.array([[-0.5, -0.5, 0], [0.5, -0.5, 0], [0.5, 0.5, 0], [-0.5, 0.5, 0]]),
    np.array([[0, 1, 2], [0, 2, 3]], np.int32),
)
LUMPS = tuple(_rumpled(BALL, seed, 0.7, (7, 7, 7)) for seed in range(24))
SACKS = tuple(_rumpled(CUSHION, seed, 0.22, (6, 6, 6)) for seed in range(24))
_CLOTH = _lathe(np.array([0.5, 0.5, 0.48, 0.45, 0.36, 0.18, 0]), np.array([-0.5, -0.2, 0.1, 0.3, 0.43, 0.49, 0.5]), 16)
DRAPES = tuple(_rumpled(_CLOTH, seed, 0.4, (14, 14, 2)) for seed in range(24))


def any_of(rng: Rng, meshes: tuple[Mesh, ...]) -> Mesh:
    return meshes[rng.integers(len(meshes))]


class Part(NamedTuple):
    mesh: Mesh
    transform: Array
    reflectance: float  # in infrared; parts near 0 return no depth


@dataclass
class Assembly:
    """Parts that move together. New parts take the current `reflectance`."""

    reflectance: float = 1.0
    parts: list[Part] = field(default_factory=list)

    def add(self, mesh: Mesh, centre: Triple, size: Triple, yaw: float = 0, pitch: float = 0, roll: float = 0) -> None:
        self.parts.append(Part(mesh, placement(centre, yaw, pitch, roll, size), self.reflectance))

    def rod(self, start: Triple, end: Triple, thickness: float) -> None:
        x, y, z = end[0] - start[0], end[1] - start[1], end[2] - start[2]
        centre = (start[0] + x / 2, start[1] + y / 2, start[2] + z / 2)
        self.add(ROD, centre, (thickness, thickness, hypot(x, y, z)), atan2(y, x), atan2(hypot(x, y), z))

    def include(self, other: "Assembly", transform: Array) -> None:
        self.parts += [Part(mesh, transform @ inner, reflectance) for mesh, inner, reflectance in other.parts]

    def moved(self, transform: Array) -> "Assembly":
        moved = Assembly(self.reflectance)
        moved.include(self, transform)
        return moved


def material(rng: Rng, dark_share: float = 0.1) -> float:
    """An infrared reflectance. Black plastic, glass and dark cloth return little or nothing."""
    return float(10 ** rng.uniform(-2.6, -1)) if chance(rng, dark_share) else rng.uniform(0.3, 1)
