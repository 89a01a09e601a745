"""Simulated cameras: their optics and where they hang."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import pi, radians
from typing import Literal

import numpy as np

from edge_daemon.frames import KINECT2_INTRINSICS, KINECT2_SIZE, Array, Intrinsics
from edge_daemon.training.simulator.geometry import Rng, chance, placement

Sensor = Literal["kinect2", "d435", "structured-light"]
Mount = Literal["ceiling", "wall"]

OPTICS: dict[Sensor, tuple[tuple[int, int], Intrinsics]] = {
    "kinect2": (KINECT2_SIZE, KINECT2_INTRINSICS),
    "d435": ((848, 480), Intrinsics(421.5, 421.5, 423.5, 239.5)),
    "structured-light": ((640, 480), Intrinsics(575.0, 575.0, 319.5, 239.5)),
}
_BODY_TO_OPTICAL = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1.0]])


@dataclass(frozen=True)
class Camera:
    """A camera above the world's origin. It faces +x, tilted down by `tilt` radians."""

    sensor: Sensor
    size: tuple[int, int]  # width, height
    intrinsics: Intrinsics
    height_m: float
    tilt: float
    roll: float = 0
    part: tuple[float, float, float, float] = (-1, -1, 1, 1)  # of the whole picture: left, top, right, bottom

    @classmethod
    def sample(cls, rng: Rng, sensor: Sensor, mount: Mount) -> "Camera":
        if mount == "ceiling":
            height_m = rng.uniform(2.35, 3.5) if chance(rng, 0.85) else rng.uniform(2.1, 4.3)
            tilt = radians(rng.normal(89, 4) if chance(rng, 0.75) else rng.uniform(55, 90))
        elif chance(rng, 0.6):
            height_m, tilt = rng.uniform(1.9, 3.1), radians(rng.uniform(12, 50))
        else:
            height_m = rng.uniform(0.7, 1.9)
            tilt = radians(rng.normal(9 * (height_m - 0.9), 7))
        return cls(sensor, *OPTICS[sensor], height_m, tilt, radians(rng.normal(0, 10 if chance(rng, 0.35) else 2)))

    @property
    def overhead(self) -> bool:
        return self.tilt > 0.3 * pi

    def resized(self, size: tuple[int, int]) -> "Camera":
        return replace(self, size=size, intrinsics=self.intrinsics.resized(*np.divide(size, self.size)))

    def at_width(self, width: int) -> "Camera":
        return self.resized((width, round(width * self.size[1] / self.size[0])))

    def cropped(self, left: int, top: int, right: int, bottom: int) -> "Camera":
        """Sees only these pixels of the whole picture, which are quicker to draw."""
        lens = replace(self.intrinsics, cx=self.intrinsics.cx - left, cy=self.intrinsics.cy - top)
        part = 2 * np.divide((left, top, right, bottom), self.size * 2) - 1
        return replace(self, size=(right - left, bottom - top), intrinsics=lens, part=tuple(part.tolist()))

    @cached_property
    def to_optical(self) -> Array:
        """From the world to the camera's frame: x right, y down, z forward."""
        return np.asarray(_BODY_TO_OPTICAL @ np.linalg.inv(placement((0, 0, self.height_m), 0, self.tilt, self.roll)))

    @cached_property
    def projection(self) -> Array:
        """From the world to (x z, y z, z), for the pixel (x, y) at depth z."""
        lens = self.intrinsics
        return np.asarray(np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]]) @ self.to_optical[:3])

    def ray(self, across: float, down: float) -> Array:
        """The world direction, per metre of depth, through a point given in fractions of the image."""
        lens = self.intrinsics
        x, y = (across * self.size[0] - 0.5 - lens.cx) / lens.fx, (down * self.size[1] - 0.5 - lens.cy) / lens.fy
        return np.asarray(np.array([x, y, 1]) @ self.to_optical[:3, :3])
