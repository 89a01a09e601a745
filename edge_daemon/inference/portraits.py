"""A fourth network looks at a whole walker, and says what they carry."""

from collections.abc import Sequence
from math import hypot
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_daemon.frames import Array, DepthFrame, DepthImage, Floats, Intrinsics
from edge_daemon.inference.preprocess import CHANNELS, relief_over
from edge_daemon.inference.runtimes import OnnxRuntime

SIDE_PX = 80
STEP_M = 0.019
INPUT_SHAPE = CHANNELS["relief"] + 3, SIDE_PX, SIDE_PX
MIDDLE_SHARE, MIDDLE_AHEAD_M = 0.65, 0.12  # of the head's height, and from the head
NEAREST_M = 0.7
FULL_PACE_M_S = 0.7  # below this, the way of walking is less sure
_PIXELS = np.vstack([np.mgrid[:SIDE_PX, :SIDE_PX][::-1].reshape(2, -1), np.ones(SIDE_PX**2)]).astype(np.float32)


class Walk(NamedTuple):
    """A head's place over the floor, in metres from the spot under the camera, and its speed."""

    x: float
    y: float
    height_m: float
    vx: float
    vy: float


class Portrait:
    """What the camera would see if it turned to a walker, upright, and mirrored if need be so that they go right.

    Every mount and every place in the picture then gives much the same view, which a small network can learn.
    """

    def __init__(self, walk: Walk, camera_height_m: float, floor_axes: Array, lens: Intrinsics) -> None:
        pace = max(hypot(walk.vx, walk.vy), FULL_PACE_M_S)
        ahead_x, ahead_y = walk.vx / pace, walk.vy / pace
        x, y = walk.x + MIDDLE_AHEAD_M * ahead_x, walk.y + MIDDLE_AHEAD_M * ahead_y
        z = MIDDLE_SHARE * walk.height_m - camera_height_m
        x = x or 1e-6  # straight below the camera, any way will do for upright
        away_m, distance_m = hypot(x, y), hypot(x, y, z)
        self._range_m = max(distance_m, NEAREST_M)
        across = STEP_M / away_m * (1 if ahead_x * y > ahead_y * x else -1)
        down = STEP_M / away_m / distance_m
        rays = np.array([[y * across, x * z * down, x], [-x * across, y * z * down, y], [0, -(away_m**2) * down, z]])
        rays[:, 2] *= self._range_m / distance_m
        rays[:, 2] -= (SIDE_PX - 1) / 2 * (rays[:, 0] + rays[:, 1])
        in_camera = floor_axes.T @ rays
        self.to_frame: Array = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]]) @ in_camera
        self._rays = np.vstack([in_camera[2], rays]).astype(np.float32)
        self._middle, self._ahead = (walk.x, walk.y, z), (ahead_x, ahead_y)

    def cut(self, image: NDArray[Any]) -> NDArray[Any]:
        picking = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpPerspective(image, self.to_frame, (SIDE_PX, SIDE_PX), flags=picking))

    def fill(self, depth_mm: DepthImage, out: Floats) -> None:
        """The channels of `relief`, then each point's metres above the walker's middle, ahead of them and from them."""
        rays = (self._rays @ _PIXELS).reshape(4, SIDE_PX, SIDE_PX)
        forward = cv2.max(rays[0], (1e-3, 0, 0, 0))  # a near walker's portrait can reach round behind the camera
        along = cv2.divide(self.cut(depth_mm), forward, scale=0.001, dtype=cv2.CV_32F)
        np.multiply(along, 1000 * self._range_m, out[1])
        relief_over(1000 * self._range_m, self._range_m / STEP_M, out[:-3])
        x, y, z = rays[1:] * along - np.array(self._middle, np.float32)[:, None, None]
        out[-3] = z
        cv2.addWeighted(x, self._ahead[0], y, self._ahead[1], 0, out[-2])
        cv2.magnitude(x, y, out[-1])
        np.multiply(out[-3:].clip(-1, 1), out[0], out[-3:])


class Portraits:
    """Like close-ups, these always run on the CPU."""

    def __init__(self, path: Path, graph: bytes) -> None:
        self.runtime = OnnxRuntime(path, graph=graph)

    def log_odds(self, frame: DepthFrame, walks: Sequence[Walk], camera_height_m: float, floor_axes: Array) -> Floats:
        """For each walker, the evidence for each carried class."""
        inputs = np.empty((len(walks), *INPUT_SHAPE), np.float32)
        for walk, out in zip(walks, inputs, strict=True):
            Portrait(walk, camera_height_m, floor_axes, frame.intrinsics).fill(frame.depth_mm, out)
        return self.runtime.run(inputs)[0]
