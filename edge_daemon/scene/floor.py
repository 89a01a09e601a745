"""The floor as the camera sees it, and how to find it in a depth picture."""

from dataclasses import dataclass
from functools import cached_property
from math import asin, atan2, cos, degrees, radians, sin
from typing import TypeVar

import numpy as np

from edge_daemon.config.site import Mount
from edge_daemon.frames import Array, DepthFrame, Floats, Intrinsics

Spot = tuple[float, float]

SAMPLES_ACROSS = 48
GUESSES = 400
MIN_FLOOR_SHARE = 0.04
FARTHEST_M = 15
_Metres = TypeVar("_Metres", float, Array)


@dataclass(frozen=True)
class Floor:
    """Floor coordinates are metres from the spot under the camera: x to the picture's right, y ahead, z up."""

    height_m: float
    tilt_deg: float
    roll_deg: float

    @classmethod
    def from_plane(cls, down: Array, height_m: float) -> "Floor":
        """Looking straight down, every roll fits; the smaller of the two that share a plane is taken."""
        side = 1 if down[1] >= 0 or down[2] < 0.8 else -1
        tilt = degrees(asin(min(1, down[2])))
        return cls(height_m, tilt if side > 0 else 180 - tilt, degrees(atan2(side * down[0], side * down[1])))

    def overridden(self, mount: Mount) -> "Floor":
        given = mount.model_dump(exclude_none=True)
        # Near the vertical the measured roll is arbitrary, and only means something with its own tilt.
        roll_deg = 0 if "tilt_deg" in given and abs(self.tilt_deg - 90) < 15 else self.roll_deg
        return Floor(**{"height_m": self.height_m, "tilt_deg": self.tilt_deg, "roll_deg": roll_deg} | given)

    @cached_property
    def axes(self) -> Array:
        """Rows: the floor's x, y and z in the camera's frame."""
        tilt, roll = radians(self.tilt_deg), radians(self.roll_deg)
        up = -np.array([cos(tilt) * sin(roll), cos(tilt) * cos(roll), sin(tilt)])
        right = np.array([1.0, 0, 0]) if abs(up[0]) < 0.7 else np.cross([0, 0, 1.0], up)
        right = right - (right @ up) * up
        right /= np.linalg.norm(right)
        return np.array([right, np.cross(up, right), up])

    @cached_property
    def _rows(self) -> list[list[float]]:
        return [row.tolist() for row in self.axes]

    def from_camera(self, x: _Metres, y: _Metres, z: _Metres) -> list[_Metres]:
        """Of one point, or of arrays of them."""
        across, ahead, up = [a * x + b * y + c * z for a, b, c in self._rows]
        return [across, ahead, up + self.height_m]

    def differs_from(self, other: "Floor") -> bool:
        return abs(self.height_m - other.height_m) > 0.1 or self.axes[2] @ other.axes[2] < cos(radians(3))


@dataclass(frozen=True)
class View:
    """Joins fractions of the image to spots on the floor."""

    floor: Floor
    lens: Intrinsics
    size: tuple[int, int]

    @cached_property
    def _rays(self) -> Array:
        """From (across, down, 1) to a direction in floor coordinates, per metre of depth."""
        (width, height), lens = self.size, self.lens
        to_camera = [
            [width / lens.fx, 0, -(lens.cx + 0.5) / lens.fx],
            [0, height / lens.fy, -(lens.cy + 0.5) / lens.fy],
        ]
        return np.asarray(self.floor.axes @ [*to_camera, [0, 0, 1]])

    @cached_property
    def _projection(self) -> list[list[float]]:
        rows: list[list[float]] = np.linalg.inv(self._rays).tolist()
        return rows

    def descent(self, point: Spot) -> float:
        """How steeply a point's ray falls, beyond what it needs to meet the floor within range."""
        return float(-self._rays[2] @ (*point, 1)) - self.floor.height_m / FARTHEST_M

    def spot(self, point: Spot, height_m: float = 0) -> Spot:
        """Where a point's ray is `height_m` above the floor. One above the horizon gives a far spot that way."""
        x, y, z = (self._rays @ (*point, 1)).tolist()
        depth_m = max(0, self.floor.height_m - height_m) / max(-z, self.floor.height_m / FARTHEST_M)
        return x * depth_m, y * depth_m

    def point(self, x: float, y: float, height_m: float = 0) -> Spot:
        z = height_m - self.floor.height_m
        across, down, depth_m = (a * x + b * y + c * z for a, b, c in self._projection)
        return across / max(depth_m, 0.01), down / max(depth_m, 0.01)

    def shows(self, x: float, y: float, height_m: float) -> bool:
        across, down = self.point(x, y, height_m)
        return 0 <= across <= 1 and 0 <= down <= 1

    def outline(self, height_m: float = 0) -> list[Spot]:
        return [self.spot(corner, height_m) for corner in ((0, 0), (1, 0), (1, 1), (0, 1))]


def sample_points(frame: DepthFrame) -> Array:
    """A thin cloud of the frame's readings, in metres in the camera's frame."""
    step, lens = max(1, frame.depth_mm.shape[1] // SAMPLES_ACROSS), frame.intrinsics
    grid = frame.depth_mm[step // 2 :: step, step // 2 :: step]
    rows, columns = np.nonzero((grid > 0) & (grid < 8000))
    x, y = (columns * step + step // 2 - lens.cx) / lens.fx, (rows * step + step // 2 - lens.cy) / lens.fy
    return np.column_stack([x, y, np.ones(len(x))]) * (grid[rows, columns] / 1000)[:, None]


def _tolerance_m(points: Array) -> Array:
    return 0.025 + 0.004 * points[:, 2] ** 2


def floor_share(floor: Floor, points: Array) -> float:
    """The share of `points` that lie on the floor."""
    return float(np.mean(np.abs(floor.from_camera(*points.T)[2]) < 2 * _tolerance_m(points))) if len(points) else 0


def _likelihood(downs: Array, heights_m: Array) -> Array:
    """How usual each mount is. Depth alone cannot tell a floor from a wall, so this decides between them."""
    upright = np.abs(downs[:, 0]) < 0.5 * downs[:, 1]
    mounts = [
        upright & (downs[:, 2] > 0.12) & (downs[:, 2] < 0.87) & (heights_m > 1.7) & (heights_m < 4.5),  # high on a wall
        (downs[:, 2] > 0.8) & (heights_m > 1.9) & (heights_m < 4.6),  # on a ceiling
        upright & (downs[:, 2] > -0.3) & (heights_m > 0.5) & (heights_m < 6),  # low on a wall
        (downs[:, 2] > 0.2) & (heights_m > 1.2),  # on its side, upside down or very high
    ]
    return np.select(mounts, [5, 1, 0.6, 0.1], 0)


def _refined(points: Array, down: Array, height_m: float) -> tuple[Array, float]:
    tolerance = _tolerance_m(points)
    for reach in (2, 2, 1.5, 1, 1):
        near = np.abs(points @ down - height_m) < reach * tolerance
        # Noise lies along each ray, so the fit is of inverse depth, in which a plane is linear.
        rays, nearness = points[near] / points[near, 2:], 1 / points[near, 2]
        plane = np.linalg.lstsq(rays, nearness, rcond=None)[0]
        height_m = 1 / max(float(np.linalg.norm(plane)), 1e-6)
        down = plane * height_m
    return down, height_m


def find_floor(points: Array, heads_m: Floats) -> Floor | None:
    """The plane that carries many points, has almost none below it, and leaves heads at human heights."""
    if len(points) < 100:
        return None
    rng, tolerance = np.random.default_rng(0), _tolerance_m(points)
    # Points are in picture order, so the corners of a guess come from nearby rows and often share a surface.
    picks = rng.integers(len(points), size=(GUESSES, 1)) + rng.integers(
        -len(points) // 8, len(points) // 8, (GUESSES, 3)
    )
    a, b, c = points[picks.clip(0, len(points) - 1).T]
    downs = np.cross(b - a, c - a)
    downs /= np.linalg.norm(downs, axis=1, keepdims=True) + 1e-12
    heights_m = np.einsum("ij,ij->i", downs, a)
    downs, heights_m = downs * np.sign(heights_m)[:, None], np.abs(heights_m)
    below = np.matmul(points[::2], downs.T, dtype=np.float32)  # the daemon's largest array, so it is reused
    below -= heights_m
    below /= tolerance[::2, None]
    support = (np.abs(below) < 1).mean(axis=0)
    # A plane that merely slices through furniture has as many points just beside it as on it.
    surface = (support > MIN_FLOOR_SHARE) & (support > 0.55 * (np.abs(below) < 4).mean(axis=0))
    scores = (support - 2 * (below > 4).mean(axis=0)) * _likelihood(downs, heights_m) * surface
    if len(heads_m):
        head_heights = heights_m - heads_m @ downs.T
        scores *= ((head_heights > 0.7) & (head_heights < 2.15)).mean(axis=0)
    best = int(scores.argmax())
    return Floor.from_plane(*_refined(points, downs[best], heights_m[best])) if scores[best] > 0 else None
