"""What each kind of depth camera does to perfect depth.

Sizes are angles, so a model gives the same look at any resolution.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_daemon.frames import DepthImage, Intrinsics
from edge_daemon.training.simulator.cameras import Camera
from edge_daemon.training.simulator.geometry import Rng, chance

Image = NDArray[Any]
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@lru_cache(maxsize=4)
def _pixel_grid(width: int, height: int) -> tuple[Image, Image]:
    xs, ys = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
    return xs, ys


@dataclass(frozen=True)
class _Exposure:
    """One frame. `fixed` repeats for every frame of a scene and holds the camera's character; `rng` does not."""

    size: tuple[int, int]
    lens: Intrinsics
    part: tuple[float, float, float, float]
    fixed: Rng
    rng: Rng

    def field(self, angle: float, rng: Rng | None = None) -> Image:
        """Unit noise that varies over `angle` radians."""
        width, height = self.size
        cells = [min(n, int(n / (angle * f)) + 2) for n, f in ((height, self.lens.fy), (width, self.lens.fx))]
        coarse = (rng or self.rng).standard_normal(cells, dtype=np.float32)
        return np.asarray(
            cv2.resize(coarse, self.size, interpolation=cv2.INTER_CUBIC if angle > 0.02 else cv2.INTER_LINEAR)
        )

    def warp(self, images: tuple[Image, ...], angle: float, over_angle: float) -> list[Image]:
        xs, ys = _pixel_grid(*self.size)
        xs = cv2.scaleAdd(self.field(over_angle), angle * self.lens.fx, xs)
        ys = cv2.scaleAdd(self.field(over_angle), angle * self.lens.fy, ys)
        return [cv2.remap(image, xs, ys, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE) for image in images]

    def blur(self, image: Image, angle: float) -> Image:
        return np.asarray(cv2.GaussianBlur(image, (0, 0), sigmaX=angle * self.lens.fx, sigmaY=angle * self.lens.fy))

    def slope(self, nearness: Image) -> Image:
        """About the tangent of the angle at which each ray meets its surface; very large on outlines."""
        return np.asarray(
            cv2.morphologyEx(nearness, cv2.MORPH_GRADIENT, _NEIGHBOURS) / nearness * float(self.lens.fy / 2.6)
        )

    def shadow(self, nearness: Image, baseline_m: float) -> Image:
        """Pixels hidden from a projector or second lens that sits `baseline_m` to the side."""
        flip = slice(None, None, 1 if chance(self.fixed, 0.5) else -1)
        seen_at = _pixel_grid(*self.size)[0] + nearness[:, flip] * float(baseline_m * self.lens.fx)
        return (np.maximum.accumulate(seen_at, axis=1) > seen_at + 0.3)[:, flip]

    def off_axis(self) -> Image:
        """The squared distance from the image's centre: 1 in the middle of each side."""
        (width, height), (left, top, right, bottom) = self.size, self.part
        across = np.linspace(left, right, width, dtype=np.float32) ** 2
        down = np.linspace(top, bottom, height, dtype=np.float32) ** 2
        return across + down[:, None]


def _time_of_flight(shot: _Exposure, nearness: Image, reflectance: Image) -> Image:
    fixed = shot.fixed
    nearness, reflectance = shot.warp((nearness, reflectance), fixed.uniform(0.0003, 0.0018), 0.008)
    slope, grain = shot.slope(nearness), shot.field(0.003)
    falloff = np.exp(shot.off_axis() ** 2 * -fixed.uniform(0.3, 2))
    signal = reflectance * falloff * nearness**2 / (1 + np.minimum(slope, 8) * 0.25)
    outline = slope > fixed.uniform(5, 16)
    luck = shot.rng.random(nearness.shape, dtype=np.float32)
    flying = outline & (luck > 1 - fixed.uniform(0, 0.35))
    depth = 1 / np.where(flying, shot.blur(nearness, 0.004), nearness)
    depth += grain * np.minimum(fixed.uniform(0.0004, 0.0016) / np.sqrt(signal + 1e-6), 0.06)
    depth += shot.field(0.25, fixed) * fixed.uniform(0, 0.012)  # light that arrives by several paths
    lost = signal < 10 ** fixed.uniform(-3.1, -2.2) * (0.3 + 1.4 * luck)
    lost |= outline & (luck < fixed.uniform(0.05, 0.9) * min(1, 260 / shot.lens.fy + 0.1))
    lost |= depth > (4.5 if chance(fixed, 0.35) else 8)  # libfreenect2 cuts at 4.5 m
    return np.where(lost | (depth < fixed.uniform(0.15, 0.5)), 0, depth)


def _stereo(shot: _Exposure, nearness: Image, reflectance: Image) -> Image:
    fixed = shot.fixed
    reach = fixed.uniform(0, 0.011)
    kernel = [2 * round(reach * focal) + 1 for focal in (shot.lens.fx, shot.lens.fy)]
    nearness = cv2.dilate(nearness, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, kernel))  # matching fattens outlines
    nearness, reflectance = shot.warp((nearness, reflectance), fixed.uniform(0.001, 0.006), fixed.uniform(0.015, 0.04))
    patches = shot.field(0.018)
    lost = shot.shadow(nearness, 0.05) & (patches > fixed.uniform(-2.5, 1.5))
    lost |= (shot.slope(nearness) > 14) & (patches > fixed.uniform(0, 3))
    lost |= shot.blur(reflectance, 0.008) * nearness < 10 ** fixed.uniform(-3.6, -2.3) * (1 + 0.6 * patches)
    # Matching smooths over small steps, such as a person against a wall, but keeps large ones sharp.
    limit = fixed.uniform(0.01, 0.08)
    change = shot.blur(nearness, fixed.uniform(0.003, 0.015)) - nearness
    nearness = nearness + change / (1 + (change / limit) ** 2)
    ripple = shot.field(fixed.uniform(0.021, 0.05)) + 0.4 * patches + 0.6 * shot.field(0.11, fixed)
    nearness = np.maximum(nearness + ripple * float(10 ** fixed.uniform(-3, -2.2)), 0.02)
    if chance(fixed, 0.5):  # the strip that only one lens sees
        lost |= _pixel_grid(*shot.size)[0] < nearness * float(0.05 * shot.lens.fx) + 0.02 * shot.size[0]
    depth = 674 / np.rint(nearness * 674)  # steps of 1/32 pixel
    return np.where(lost | (depth < 0.2) | (depth > fixed.uniform(6, 16)), 0, depth)


def _structured_light(shot: _Exposure, nearness: Image, reflectance: Image) -> Image:
    fixed = shot.fixed
    if chance(fixed, 0.5):  # thin things vanish
        nearness = cv2.medianBlur(nearness, 3)
    nearness, reflectance = shot.warp(
        (nearness, reflectance), fixed.uniform(0.001, 0.0035), fixed.uniform(0.007, 0.016)
    )
    patches = shot.field(0.013) * 0.6 + shot.field(0.05, fixed) * 0.6
    slope = shot.slope(nearness)
    signal = shot.blur(reflectance * nearness**2 / (1 + np.minimum(slope, 20) * 0.3), 0.004)
    lost = shot.shadow(nearness, fixed.uniform(0.02, 0.085))
    lost |= signal < float(10 ** fixed.uniform(-3, -1.95)) * np.exp(0.7 * patches)
    lost |= (shot.blur((slope > 9).astype(np.float32), 0.006) > 0.5) & (patches > fixed.uniform(-0.6, 2))
    steps = np.rint(nearness * 348 + shot.field(0.008) * fixed.uniform(0.2, 0.6))  # of 1/8 pixel
    depth = 348 / np.maximum(steps, 1)
    if chance(fixed, 0.5):  # the margins that alignment to a colour camera leaves
        left, top, right, bottom = (fixed.uniform(0, 0.07, 4) * np.tile(shot.size, 2)).astype(int) + 1
        lost[:top] = lost[-bottom:] = lost[:, :left] = lost[:, -right:] = True
    if chance(fixed, 0.2):
        lost |= shot.off_axis() + 0.1 * patches > fixed.uniform(1.2, 1.9)
    return np.where(lost | (depth < 0.45) | (depth > fixed.uniform(6, 10)), 0, depth)


_MODELS = {"kinect2": _time_of_flight, "d435": _stereo, "structured-light": _structured_light}


def measure(camera: Camera, nearness: Image, reflectance: Image, character: int, rng: Rng) -> DepthImage:
    """What `camera` reads from perfect inverse depth. Frames with one `character` seed come from one unit."""
    shot = _Exposure(camera.size, camera.intrinsics, camera.part, np.random.default_rng(character), rng)
    depth_m = _MODELS[camera.sensor](shot, nearness, reflectance)
    if chance(shot.fixed, 0.25):  # shiny and sunlit patches
        depth_m[shot.field(shot.fixed.uniform(0.04, 0.2), shot.fixed) + 0.25 * shot.field(0.012) > 1.9] = 0
    return np.asarray(np.rint(depth_m * 1000).astype(np.uint16))
