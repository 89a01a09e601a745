"""Furniture and clutter, including the things that look most like people: coats, plants, lamps and balls."""

from dataclasses import dataclass, field
from math import cos, pi, sin

from edge_daemon.frames import Array
from edge_daemon.training.simulator.geometry import (
    BALL,
    CANOPY,
    CONE,
    CUBE,
    CUSHION,
    CYLINDER,
    DRAPES,
    LUMPS,
    ORIGIN,
    SACKS,
    Assembly,
    Rng,
    Triple,
    any_of,
    chance,
    material,
    pick,
    placement,
)


@dataclass
class Piece:
    """Furniture standing on the origin, with the places on it where a person can sit or an item can lie."""

    shape: Assembly
    radius_m: float
    seats: list[Array] = field(default_factory=list)
    surfaces: list[Array] = field(default_factory=list)

    def include(self, other: "Piece", transform: Array) -> None:
        self.shape.include(other.shape, transform)
        self.seats += [transform @ seat for seat in other.seats]
        self.surfaces += [transform @ surface for surface in other.surfaces]


def _legs(shape: Assembly, half_x: float, half_y: float, height: float, thickness: float) -> None:
    for x in (-half_x, half_x):
        for y in (-half_y, half_y):
            shape.add(CUBE, (x, y, height / 2), (thickness, thickness, height))


def _oddment(rng: Rng, shape: Assembly, base: Triple, largest_m: float) -> None:
    mesh = pick(rng, {0: 3, 1: 2, 2: 1.5, 3: 1, 4: 1, 5: 2})
    size = (rng.uniform(0.06, largest_m), rng.uniform(0.06, largest_m), rng.uniform(0.05, 1.2 * largest_m))
    if mesh == 5:  # books and boards; a fuller cuboid would be a box
        size = (size[0], size[1], rng.uniform(0.03, 0.09)) if chance(rng, 0.5) else (0.06, size[1], size[2])
    shape.reflectance = material(rng, 0.15)
    meshes = (any_of(rng, LUMPS), CYLINDER, CONE, BALL, any_of(rng, DRAPES), CUBE)
    shape.add(meshes[mesh], (base[0], base[1], base[2] + 0.45 * size[2]), size, rng.uniform(0, pi))


def chair(rng: Rng) -> Piece:
    shape = Assembly(material(rng, 0.15))
    seat, wide, back = rng.uniform(0.4, 0.52), rng.uniform(0.38, 0.54), rng.uniform(0.3, 0.65)
    mesh = CUSHION if chance(rng, 0.65) else CUBE
    shape.add(mesh, (0.08, 0, seat - 0.03), (rng.uniform(0.4, 0.5), wide, 0.07))
    if chance(rng, 0.25):
        for height in (0.4, 0.7, 1):
            shape.add(CUBE, (-0.19, 0, seat + back * height), (0.025, wide, rng.uniform(0.04, 0.1)))
        for y in (-wide / 2, wide / 2):
            shape.rod((-0.19, y, seat), (-0.19, y, seat + back), 0.04)
    else:
        panel = back * rng.uniform(0.5, 1)
        shape.add(mesh, (-0.21, 0, seat + back - panel / 2), (rng.uniform(0.03, 0.11), wide, panel), pitch=-0.12)
        if back > 0.52 and chance(rng, 0.5):
            shape.add(CUSHION, (-0.25, 0, seat + back + 0.1), (0.08, rng.uniform(0.2, 0.3), 0.17))
    if chance(rng, 0.5):
        _legs(shape, 0.19, wide / 2 - 0.03, seat - 0.03, 0.03)
    else:
        shape.rod((0.05, 0, 0.08), (0.05, 0, seat), 0.06)
        for spoke in range(5):
            shape.rod((0.05, 0, 0.1), (0.05 + 0.3 * cos(spoke * 1.257), 0.3 * sin(spoke * 1.257), 0.05), 0.04)
    if chance(rng, 0.35):
        for y in (-wide / 2 - 0.03, wide / 2 + 0.03):
            shape.add(CUBE, (0.03, y, seat + 0.2), (0.3, 0.06, 0.04))
    if chance(rng, 0.25):  # a jacket over the back
        shape.reflectance = material(rng)
        length = rng.uniform(0.45, 0.8)
        size = (rng.uniform(0.15, 0.3), wide + rng.uniform(0.05, 0.2), length)
        shape.add(any_of(rng, DRAPES), (-0.23, 0, seat + back + 0.07 - length / 2), size)
        if chance(rng, 0.4):
            shape.add(any_of(rng, LUMPS), (-0.29, rng.normal(0, 0.05), seat + back - 0.04), (0.17, 0.25, 0.2))
    if chance(rng, 0.1):
        _oddment(rng, shape, (0.05, 0, seat), 0.45)
        return Piece(shape, 0.33)
    return Piece(shape, 0.33, seats=[placement((0, 0, seat))])


def _monitor(rng: Rng) -> Assembly:
    shape = Assembly(material(rng, 0.45))
    wide, high, stand = rng.uniform(0.33, 0.62), rng.uniform(0.27, 0.38), rng.uniform(0.06, 0.18)
    shape.add(CUBE, (0, 0, stand + high / 2), (rng.uniform(0.03, 0.08), wide, high))
    shape.rod(ORIGIN, (0.03, 0, stand + 0.1), 0.07)
    return shape


def table(rng: Rng, long: float | None = None, monitors: bool | None = None) -> Piece:
    """A table with chairs along its -x side, and sometimes along the other."""
    deep, long, high = rng.uniform(0.55, 1.1), long or rng.uniform(0.8, 2.6), rng.uniform(0.68, 0.8)
    piece = Piece(Assembly(material(rng, 0.08)), (deep + long) / 3.3)
    piece.shape.add(CYLINDER if long < 1.2 and chance(rng, 0.4) else CUBE, (0, 0, high - 0.02), (deep, long, 0.04))
    _legs(piece.shape, deep / 2 - 0.07, long / 2 - 0.07, high - 0.03, rng.uniform(0.03, 0.07))
    if chance(rng, 0.25):
        piece.shape.add(CUBE, (deep / 2 - 0.03, 0, rng.uniform(0.4, 0.85)), (0.03, long, 0.65))
    monitors = chance(rng, 0.4) if monitors is None else monitors
    places = max(1, int(long / 0.7))
    sides = (-1, 1) if deep > 0.75 and not monitors else (-1,)
    for place in range(places):
        y = (place + 0.5) * long / places - long / 2 + rng.normal(0, 0.06)
        for side in sides:
            if chance(rng, 0.75):
                spot = (side * (deep / 2 + rng.uniform(0.05, 0.45)), y, 0)
                piece.include(chair(rng), placement(spot, (side > 0) * pi + rng.normal(0, 0.35)))
        if monitors and chance(rng, 0.8):
            piece.shape.include(_monitor(rng), placement((deep / 4, y, high), rng.normal(0, 0.3)))
        piece.surfaces.append(placement((rng.uniform(-0.3, 0) * deep, y, high), rng.normal(0, 0.4)))
        for _ in range(rng.poisson(0.8)):
            _oddment(rng, piece.shape, (rng.uniform(-0.4, 0.4) * deep, y + rng.uniform(-0.35, 0.35), high), 0.33)
    return piece


def sofa(rng: Rng) -> Piece:
    places, seat, back = int(rng.integers(1, 4)), rng.uniform(0.36, 0.47), rng.uniform(0.7, 1.05)
    wide = places * rng.uniform(0.56, 0.72)
    piece = Piece(Assembly(material(rng, 0.05)), 0.3 + wide / 3)
    piece.shape.add(CUSHION, (0.08, 0, seat / 2), (0.85, wide + 0.1, seat))
    piece.shape.add(CUSHION, (-0.3, 0, back / 2), (0.3, wide + 0.25, back), pitch=-0.1)
    arm = rng.uniform(0.5, 0.7)
    for side in (-1, 1):
        piece.shape.add(CUSHION, (0.03, side * (wide / 2 + 0.08), arm / 2), (0.85, 0.22, arm))
    for place in range(places):
        y = (place + 0.5) * wide / places - wide / 2
        if chance(rng, 0.5):
            piece.shape.add(any_of(rng, SACKS), (-0.2, y, seat + 0.24), (0.2, 0.52, rng.uniform(0.35, 0.6)), pitch=-0.3)
        if chance(rng, 0.15):
            _oddment(rng, piece.shape, (0, y, seat), 0.5)
        else:
            piece.seats.append(placement((rng.uniform(-0.08, 0.12), y, seat - 0.07), rng.normal(0, 0.15)))
    return piece


def cabinet(rng: Rng) -> Piece:
    deep, wide = rng.uniform(0.35, 0.7), rng.uniform(0.45, 2.4)
    high = rng.uniform(0.6, 1.2) if chance(rng, 0.6) else rng.uniform(1.4, 2.2)
    piece = Piece(Assembly(material(rng, 0.08)), (deep + wide) / 3.5)
    piece.shape.add(CUBE, (0, 0, high / 2), (deep, wide, high))
    if high < 1 and chance(rng, 0.3):
        piece.shape.add(CUBE, (-deep / 4, 0, 1.8), (deep / 2, wide, 0.65))
    for _ in range(rng.poisson(1.5 * wide)):
        _oddment(rng, piece.shape, (rng.uniform(-0.3, 0.3) * deep, rng.uniform(-0.45, 0.45) * wide, high), 0.36)
    return piece


def shelves(rng: Rng) -> Piece:
    deep, wide, step = rng.uniform(0.25, 0.5), rng.uniform(0.5, 1.6), rng.uniform(0.3, 0.5)
    levels = int(rng.uniform(1, 2.3) / step)
    shape = Assembly(material(rng, 0.05))
    _legs(shape, deep / 2, wide / 2, levels * step, 0.04)
    for level in range(1, levels + 1):
        shape.add(CUBE, (0, 0, level * step), (deep, wide, 0.03))
    for _ in range(rng.poisson(1.8 * levels * wide)):
        _oddment(rng, shape, (0, rng.uniform(-0.45, 0.45) * wide, rng.integers(levels + 1) * step), 0.3)
    return Piece(shape, wide / 2.5)


def coat_stand(rng: Rng) -> Piece:
    shape, high = Assembly(material(rng)), rng.uniform(1.5, 1.95)
    shape.rod(ORIGIN, (0, 0, high), 0.045)
    shape.add(CYLINDER, (0, 0, 0.02), (0.4, 0.4, 0.04))
    for hook in range(5):
        x, y = cos(hook * 1.257), sin(hook * 1.257)
        shape.rod((0, 0, high - 0.2), (0.17 * x, 0.17 * y, high - 0.03), 0.025)
        if chance(rng, 0.45):
            shape.reflectance = material(rng)
            size = (rng.uniform(0.15, 0.28), rng.uniform(0.25, 0.52), rng.uniform(0.6, 1.2))
            shape.add(any_of(rng, DRAPES), (0.14 * x, 0.14 * y, high - 0.08 - size[2] / 2), size, hook * 1.257)
    return Piece(shape, 0.3)


def plant(rng: Rng) -> Piece:
    shape, high, spread = Assembly(rng.uniform(0.4, 1)), rng.uniform(0.7, 1.9), rng.uniform(0.08, 0.25)
    shape.add(CONE, (0, 0, 0.18), (0.36, 0.36, 0.36), pitch=pi)
    shape.rod(ORIGIN, (0, 0, high - 0.2), 0.035)
    for _ in range(rng.integers(6, 22)):
        centre = (rng.normal(0, spread), rng.normal(0, spread), high * rng.uniform(0.45, 1))
        size = (rng.uniform(0.12, 0.4), rng.uniform(0.06, 0.22), rng.uniform(0.02, 0.15))
        shape.add(any_of(rng, LUMPS), centre, size, rng.uniform(0, 2 * pi), rng.normal(0, 0.7))
    return Piece(shape, 0.3)


def stand(rng: Rng) -> Piece:
    """A lamp, fan, sign, speaker or camera on a pole or tripod."""
    shape, high, wide = Assembly(material(rng)), rng.uniform(0.8, 1.9), rng.uniform(0.14, 0.5)
    shape.rod(ORIGIN, (0, 0, high), rng.uniform(0.025, 0.08))
    if chance(rng, 0.4):
        for leg in range(3):
            shape.rod((0.4 * cos(leg * 2.094), 0.4 * sin(leg * 2.094), 0), (0, 0, 0.75 * high), 0.03)
    size = (wide * rng.uniform(0.2, 1), wide, wide * rng.uniform(0.6, 1.4))
    shape.add(any_of(rng, (BALL, CONE, CUBE, CANOPY, CYLINDER)), (0, 0, high), size)
    return Piece(shape, 0.22)


def post(rng: Rng) -> Piece:
    """A pillar, bin, bollard or water cooler."""
    shape, wide = Assembly(material(rng)), rng.uniform(0.15, 0.55)
    high = 5 if chance(rng, 0.25) else rng.uniform(0.55, 1.35)
    shape.add(any_of(rng, (CYLINDER, CUBE, CUSHION, CONE)), (0, 0, high / 2), (wide, wide, high))
    if chance(rng, 0.35):
        _oddment(rng, shape, (0, 0, high), wide)
    return Piece(shape, wide / 2 + 0.05)


def screen(rng: Rng) -> Piece:
    """A partition, whiteboard, open door or ladder."""
    shape, wide, high = Assembly(material(rng, 0.15)), rng.uniform(0.45, 1.6), rng.uniform(1, 2.1)
    for y in (-wide / 2, wide / 2):
        shape.rod((0, y, 0), (0, y, high), 0.045)
    if chance(rng, 0.3):
        for rung in range(1, int(high / 0.28) + 1):
            shape.rod((0, -wide / 2, 0.28 * rung), (0, wide / 2, 0.28 * rung), 0.04)
    else:
        panel = high * rng.uniform(0.5, 1)
        shape.add(CUBE, (0, 0, high - panel / 2), (0.04, wide, panel))
    if chance(rng, 0.3):
        shape.add(any_of(rng, DRAPES), (0.03, 0, high - 0.38), (0.24, rng.uniform(0.3, 0.6), 0.85))
    return Piece(shape, wide / 2.5)


def trolley(rng: Rng) -> Piece:
    shape, long, wide, high = Assembly(material(rng)), rng.uniform(0.6, 1), rng.uniform(0.42, 0.6), rng.uniform(0.6, 1)
    _legs(shape, long / 2, wide / 2, high, 0.03)
    for level in (0.2, high - 0.05):
        shape.add(CUBE, (0, 0, level), (long, wide, 0.04))
    shape.rod((-long / 2 - 0.1, -wide / 2, 1), (-long / 2 - 0.1, wide / 2, 1), 0.035)
    for _ in range(rng.poisson(2)):
        _oddment(rng, shape, (rng.uniform(-0.35, 0.35) * long, rng.uniform(-0.25, 0.25) * wide, high), 0.4)
    return Piece(shape, long / 2)


def heap(rng: Rng) -> Piece:
    shape, level = Assembly(), 0.0
    for _ in range(rng.integers(1, 7)):
        _oddment(rng, shape, (rng.normal(0, 0.18), rng.normal(0, 0.18), level), 0.6)
        level += rng.uniform(0, 0.25)
    return Piece(shape, 0.35)


def blot(rng: Rng) -> Assembly:
    """Something black, about as large as a head. The hole that it leaves is told from dark hair by the body below."""
    shape = Assembly(10 ** rng.uniform(-3, -2))
    for _ in range(rng.integers(1, 3)):
        shape.add(any_of(rng, LUMPS), tuple(rng.normal(0, 0.06, 3)), tuple(rng.uniform(0.14, 0.42, 3)))
    return shape


def bag(rng: Rng) -> Assembly:
    """Half-seen from above, a bag with something black on it looks like a dark-haired child."""
    shape, size = Assembly(material(rng)), rng.uniform(0.22, 0.6, 3)
    shape.add(any_of(rng, LUMPS), (0, 0, size[2] / 2), tuple(size), rng.uniform(0, pi))
    if chance(rng, 0.5):
        shape.include(blot(rng), placement((rng.normal(0, 0.2), rng.normal(0, 0.2), rng.uniform(0.1, 0.5))))
    return shape


def doorway(wide_m: float, leaf_angle: float | None, wall_m: float = 8) -> Assembly:
    """A wall along y with an opening at the origin. A leaf's angle is 0 when shut and positive towards +x."""
    shape = Assembly(0.8)
    for side in (-1, 1):
        shape.add(CUBE, (0, side * (wide_m + wall_m) / 2, 2.5), (0.14, wall_m, 5))
    shape.add(CUBE, (0, 0, 3.6), (0.14, wide_m, 3))
    if leaf_angle is not None:
        leaf_m = min(wide_m, 1)
        centre = (leaf_m / 2 * sin(leaf_angle), wide_m / 2 - leaf_m / 2 * cos(leaf_angle), 1.04)
        shape.add(CUBE, centre, (0.045, leaf_m, 2.06), leaf_angle)
    return shape


def wall_fitting(rng: Rng) -> Assembly:
    """Something on a wall at x = 0: a window, board, radiator, beam, curtain or row of coats."""
    shape = Assembly(material(rng, 0.3))
    kind = pick(rng, {"panel": 5, "pier": 2, "coats": 1.2, "curtain": 1, "oddment": 1.5})
    if kind == "panel":
        size = (rng.uniform(0.02, 0.3), rng.uniform(0.4, 2), rng.uniform(0.15, 1.5))
        shape.add(CUBE, (0, 0, rng.uniform(0.4, 2.5)), size)
    elif kind == "pier":
        shape.add(CUBE, (0, 0, 2.5), (rng.uniform(0.1, 1.4), rng.uniform(0.08, 1), 5))
    elif kind == "oddment":
        _oddment(rng, shape, (0.1, 0, rng.uniform(0.9, 2.4)), 0.4)
    else:
        top, length = (2.6, 2.4) if kind == "curtain" else (rng.uniform(1.4, 1.9), rng.uniform(0.7, 1.1))
        shape.reflectance = material(rng)
        for hook in range(rng.integers(1, 5)):
            size = (rng.uniform(0.15, 0.32), rng.uniform(0.3, 0.5), length * rng.uniform(0.85, 1.1))
            shape.add(any_of(rng, DRAPES), (0.08, 0.33 * hook, top - size[2] / 2), size)
    return shape
