"""Notices that nothing has moved, so that the network can rest."""

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_daemon.frames import DepthFrame, DepthImage
from edge_daemon.inference.preprocess import shrink

CELL_RAD = 0.011  # a head spans two cells at 8 m
REFRESH_S, EMPTY_REFRESH_S = 2, 10  # whoever enters an empty room changes the picture
ALERT_S = 0.5
# Noise moves single cells and thin outlines, and speckles the rims of holes. A body moves a patch.
_MOVED_PATCH = np.ones((2, 2), np.uint8)
_HOLE_PATCH = np.ones((4, 4), np.uint8)


def _has_patch(mask: NDArray[np.uint8], patch: NDArray[np.uint8]) -> bool:
    return cv2.countNonZero(mask) >= patch.size and bool(cv2.countNonZero(cv2.erode(mask, patch, borderValue=0)))


class StillnessGate:
    """Compares with the last frame that the network saw, so that slow movement adds up until it is noticed."""

    def __init__(self) -> None:
        self._seen: DepthImage = np.empty((0, 0), np.uint16)
        self._seen_s = self._changed_s = -float("inf")

    def needs_inference(self, frame: DepthFrame, empty: bool) -> bool:
        height, width = frame.depth_mm.shape
        lens = frame.intrinsics
        columns, rows = (min(n, int(n / (f * CELL_RAD)) + 1) for n, f in ((width, lens.fx), (height, lens.fy)))
        cells = shrink(frame.depth_mm, columns, rows)
        if cells.shape != self._seen.shape or self._differs(cells):
            self._changed_s = frame.time_s
        rest_s = EMPTY_REFRESH_S if empty else REFRESH_S
        if frame.time_s - self._changed_s > ALERT_S and frame.time_s - self._seen_s < rest_s:
            return False
        self._seen, self._seen_s = cells, frame.time_s
        return True

    def _differs(self, cells: DepthImage) -> bool:
        nearer, gap = cv2.min(cells, self._seen), cv2.absdiff(cells, self._seen)
        # 60 mm and 12 mm per square metre of depth: stereo noise grows with the square.
        tolerance = cv2.add(cv2.multiply(nearer, nearer, scale=12e-6), (60, 0, 0, 0))
        moved = cv2.compare(gap, tolerance, cv2.CMP_GT)
        if not _has_patch(moved, _MOVED_PATCH):
            return False
        hole = cv2.compare(nearer, (0, 0, 0, 0), cv2.CMP_EQ)
        return _has_patch(cv2.subtract(moved, hole), _MOVED_PATCH) or _has_patch(moved, _HOLE_PATCH)
