"""The depth frame that every sensor produces and every later stage reads."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

DepthImage = NDArray[np.uint16]
Floats = NDArray[np.float32]
Array = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Intrinsics:
    """A pinhole camera in pixels. The centre of the top left pixel is (0, 0)."""

    fx: float
    fy: float
    cx: float
    cy: float

    def resized(self, scale_x: float, scale_y: float) -> "Intrinsics":
        """The same view on an image that is `scale_x` times as wide and `scale_y` times as high."""
        return Intrinsics(
            self.fx * scale_x, self.fy * scale_y, (self.cx + 0.5) * scale_x - 0.5, (self.cy + 0.5) * scale_y - 0.5
        )


KINECT2_SIZE = (512, 424)
KINECT2_INTRINSICS = Intrinsics(fx=365.0, fy=365.0, cx=255.5, cy=211.5)


@dataclass(frozen=True, slots=True)
class DepthFrame:
    """One depth picture. No stage changes its array, but a live camera's next frame overwrites it."""

    depth_mm: DepthImage  # height x width; 0 is the only value for "no reading"
    intrinsics: Intrinsics
    time_s: float  # time.monotonic() at capture, or the time within a recording
    name: str = ""  # the file name or frame number within a recording

    def kept(self) -> "DepthFrame":
        return replace(self, depth_mm=self.depth_mm.copy())


MAX_SIDE_PX = 4096
NO_READING = 65535


def is_millimetre(unit_mm: float) -> bool:
    return abs(unit_mm - 1) < 1e-6  # cameras give their unit in single precision


def in_millimetres(readings: NDArray[np.generic], unit_mm: float = 1) -> DepthImage:
    """A fresh array of whole millimetres, with 0 for NaN, infinity, negatives, 65535 and what lies beyond it."""
    if readings.dtype == np.uint16 and is_millimetre(unit_mm):
        _, depth_mm = cv2.threshold(readings.reshape(1, -1), NO_READING - 1, 0, cv2.THRESH_TOZERO_INV)
        return np.asarray(depth_mm).reshape(readings.shape)
    wide = readings.astype(np.float64)
    scaled = np.rint(wide * unit_mm)
    return np.where((scaled > 0) & (scaled < NO_READING) & (wide != NO_READING), scaled, 0).astype(np.uint16)
