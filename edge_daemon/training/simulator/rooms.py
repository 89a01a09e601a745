"""Lays out walls and furniture where a camera will see them."""

from dataclasses import dataclass, field
from math import cos, hypot, pi, sin

import numpy as np

from edge_daemon.frames import Array
from edge_daemon.training.simulator import furniture
from edge_daemon.training.simulator.cameras import Camera
from edge_daemon.training.simulator.furniture import Piece
from edge_daemon.training.simulator.geometry import SHEET, Assembly, Rng, chance, material, pick, placement

_FREE_STANDING = {
    furniture.table: 4,
    furniture.chair: 3,
    furniture.sofa: 0.8,
    furniture.cabinet: 1.2,
    furniture.shelves: 0.5,
    furniture.coat_stand: 1,
    furniture.plant: 0.8,
    furniture.stand: 1,
    furniture.post: 1.2,
    furniture.screen: 1,
    furniture.trolley: 1.2,
    furniture.heap: 1.2,
}
_AGAINST_WALLS = {furniture.sofa: 3, furniture.cabinet: 3, furniture.shelves: 2, furniture.chair: 1.5}


@dataclass
class Room:
    """Four walls around the camera. Wall i lies `distances_m[i]` away in the direction `yaw` + i quarter turns."""

    camera: Camera
    yaw: float
    distances_m: list[float]
    contents: Piece = field(default_factory=lambda: Piece(Assembly(), 0))
    taken: list[tuple[float, float, float]] = field(default_factory=list)  # x, y, radius

    @classmethod
    def bare(cls, rng: Rng, camera: Camera, clear_m: float = 0) -> "Room":
        """A room with no furniture, whose walls are at least `clear_m` from the camera."""
        if camera.overhead:
            yaw = rng.normal(0, 0.08) if chance(rng, 0.6) else rng.uniform(0, pi)
            distances = [rng.uniform(0.6, 2.2) if chance(rng, 0.3) else rng.uniform(2.2, 7) for _ in range(4)]
        else:
            yaw = rng.normal(0, 0.1) if chance(rng, 0.4) else rng.uniform(-0.8, 0.8)
            far = rng.uniform(2.3, 4.2) if chance(rng, 0.35) else rng.uniform(4.2, 10)
            distances = [far, rng.uniform(1, 6), 1, rng.uniform(1, 6)]
        room = cls(camera, yaw, [max(distance, clear_m) for distance in distances])
        shell = room.contents.shape
        shell.reflectance = rng.uniform(0.05, 0.2) if chance(rng, 0.12) else rng.uniform(0.3, 1)
        shell.add(SHEET, (0, 0, 0), (40, 40, 1))
        shell.reflectance = rng.uniform(0.5, 1)
        shell.add(SHEET, (0, 0, max(camera.height_m + 0.1, rng.uniform(2.4, 3.6))), (40, 40, 1))
        for wall in range(4):
            panel = Assembly(material(rng, 0.07))
            panel.add(SHEET, (0, 0, 2.5), (5, 40, 1), pitch=pi / 2)
            shell.include(panel, room._on_wall(wall, 0, 0))
        return room

    def _on_wall(self, wall: int, along_m: float, gap_m: float) -> Array:
        """A frame on the floor by a wall, facing into the room."""
        return placement(yaw=self.yaw + wall * pi / 2) @ placement((self.distances_m[wall] - gap_m, along_m, 0), pi)

    def by_visible_wall(self, rng: Rng, gap_m: float) -> Array:
        if self.camera.overhead:
            return self._on_wall(int(np.argmin(self.distances_m)), rng.uniform(-2, 2), gap_m)
        bearing = rng.uniform(-1, 1) * self.camera.size[0] / 2 / self.camera.intrinsics.fx - self.yaw
        angles = [bearing - wall * pi / 2 for wall in range(4)]
        reach = [self.distances_m[wall] / max(cos(angle), 1e-6) for wall, angle in enumerate(angles)]
        wall = int(np.argmin(reach))
        return self._on_wall(wall, reach[wall] * sin(angles[wall]), gap_m)

    def claim(self, x: float, y: float, radius_m: float) -> bool:
        """Reserve a spot of the floor, if it is inside the room and free."""
        for wall, distance_m in enumerate(self.distances_m):
            if x * cos(self.yaw + wall * pi / 2) + y * sin(self.yaw + wall * pi / 2) > distance_m - 0.14:
                return False
        if hypot(x, y) < radius_m + 0.4 and self.camera.height_m < 2.1:
            return False
        if any(hypot(x - other_x, y - other_y) < radius_m + other_m for other_x, other_y, other_m in self.taken):
            return False
        self.taken.append((x, y, radius_m))
        return True

    def claim_in_view(self, rng: Rng, radius_m: float, height_m: float) -> tuple[float, float] | None:
        """Reserve a spot where something `height_m` above the floor is in view, or only just outside."""
        for _ in range(8):
            ray = self.camera.ray(rng.uniform(-0.03, 1.03), rng.uniform(-0.03, 1.03))
            if self.camera.overhead:
                depth_m = (self.camera.height_m - height_m) / max(-ray[2], 0.25)
            else:
                depth_m = rng.uniform(0.9, min(7.5, self.distances_m[0] + 0.5))
            if self.claim(ray[0] * depth_m, ray[1] * depth_m, radius_m):
                return ray[0] * depth_m, ray[1] * depth_m
        return None

    def furnish(self, rng: Rng) -> None:
        overhead = self.camera.overhead
        if not overhead and self.distances_m[0] > 4.5 and chance(rng, 0.35):
            self._add_desk_rows(rng)
        if chance(rng, 0.15) and (spot := self.claim_in_view(rng, 0.1, 1)):
            wall = furniture.doorway(rng.uniform(0.8, 1.8), rng.uniform(-1.8, 1.8), rng.uniform(0.5, 2))
            self.contents.shape.include(wall, placement((*spot, 0), self.yaw + overhead * rng.integers(4) * pi / 2))
        for _ in range(rng.poisson(1 if overhead else 4)):
            self.contents.shape.include(furniture.wall_fitting(rng), self.by_visible_wall(rng, 0))
        for _ in range(rng.poisson(0.6 if overhead else 2)):
            self._add(pick(rng, _AGAINST_WALLS)(rng), self.by_visible_wall(rng, rng.uniform(0.3, 0.55)))
        for _ in range(rng.poisson(rng.uniform(0, 4 if overhead else 7))):
            piece = pick(rng, _FREE_STANDING)(rng)
            if spot := self.claim_in_view(rng, piece.radius_m, 0.5):
                yaw = self.yaw + rng.integers(4) * pi / 2 if chance(rng, 0.6) else rng.uniform(0, 2 * pi)
                self.contents.include(piece, placement((*spot, 0), yaw))

    def darken(self, rng: Rng) -> None:
        """Bring many surfaces to the edge of what a camera can read, which leaves ragged islands of depth."""
        parts, share = self.contents.shape.parts, rng.uniform(0.2, 0.7)
        parts[1:] = [
            part._replace(reflectance=part.reflectance * 10 ** rng.uniform(-1.5, -0.4)) if chance(rng, share) else part
            for part in parts[1:]
        ]

    def blot(self, rng: Rng) -> None:
        """Black things on furniture, on walls and about the floor."""
        spots = [spot for spot in self.contents.surfaces if chance(rng, 0.3)]
        spots += [self.by_visible_wall(rng, 0.1) @ placement((0, 0, rng.uniform(0, 2))) for _ in range(rng.poisson(1))]
        for _ in range(rng.poisson(2)):
            if floor := self.claim_in_view(rng, 0.15, 0.5):
                spots.append(placement((*floor, rng.uniform(0, 1))))
        for spot in spots:
            self.contents.shape.include(furniture.blot(rng), spot @ placement((0, 0, 0.15)))

    def litter(self, rng: Rng) -> None:
        """Bags on the floor, mostly where the picture ends, and coats by the walls."""
        for _ in range(rng.poisson(5 if self.camera.overhead else 1)):
            place = rng.uniform(0, 1, 2)
            if chance(rng, 0.7):
                place[rng.integers(2)] = rng.integers(2) + rng.normal(0, 0.04)
            ray = self.camera.ray(*place)
            x, y, _ = ray * (self.camera.height_m - 0.3) / max(-ray[2], 0.25)
            if self.claim(x, y, 0.2):
                self.contents.shape.include(furniture.bag(rng), placement((x, y, 0)))
        for _ in range(rng.poisson(0.8 if self.camera.overhead else 2.5)):
            self._add(furniture.coat_stand(rng), self.by_visible_wall(rng, rng.uniform(0.15, 0.4)))

    def _add(self, piece: Piece, transform: Array) -> None:
        if self.claim(transform[0, 3], transform[1, 3], piece.radius_m):
            self.contents.include(piece, transform)

    def _add_desk_rows(self, rng: Rng) -> None:
        row = furniture.table(rng, rng.uniform(1.5, 3.4), monitors=chance(rng, 0.7))
        row.radius_m = 0.65
        facing, across = pick(rng, {0.0: 2, pi: 2, pi / 2: 0.5}), rng.uniform(-1.8, 1.8)
        for distance in np.arange(rng.uniform(2, 3.5), min(self.distances_m[0], 8), rng.uniform(1.4, 2)):
            spot = placement((float(distance), across + rng.normal(0, 0.2), 0), facing)
            self._add(row, placement(yaw=self.yaw) @ spot)
