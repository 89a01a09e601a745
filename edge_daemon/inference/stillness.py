"""Notices what has moved, so that the network can leave the rest alone."""

import cv2
import numpy as np

from edge_daemon.frames import DepthFrame, DepthImage
from edge_daemon.inference.focus import EVERYWHERE, NOWHERE, Area
from edge_daemon.inference.preprocess import shrink

CELL_RAD = 0.011  # a head spans two cells at 8 m
REFRESH_S, EMPTY_REFRESH_S = 2, 10  # whoever enters an empty room changes the picture
ALERT_S = 0.5
# Noise moves single cells and thin outlines, and speckles the rims of holes. A body moves a patch.
_MOVED_PATCH = np.ones((2, 2), np.uint8)
_HOLE_PATCH = np.ones((4, 4), np.uint8)


class StillnessGate:
    """Compares with the last frame that the network saw, so that slow movement adds up until it is noticed."""

    def __init__(self) -> None:
        self._seen: DepthImage = np.empty((0, 0), np.uint16)
        self._seen_s = self._changed_s = -float("inf")
        self.alert_s = ALERT_S  # for which the network keeps going after a change
        self.moved = EVERYWHERE

    def needs_inference(self, frame: DepthFrame, empty: bool) -> bool:
        height, width = frame.depth_mm.shape
        lens = frame.intrinsics
        columns, rows = (min(n, int(n / (f * CELL_RAD)) + 1) for n, f in ((width, lens.fx), (height, lens.fy)))
        cells = shrink(frame.depth_mm, columns, rows)
        self.moved = self._difference(cells) if cells.shape == self._seen.shape else EVERYWHERE
        if self.moved != NOWHERE:
            self._changed_s = frame.time_s
        rest_s = EMPTY_REFRESH_S if empty else REFRESH_S
        if frame.time_s - self._changed_s > self.alert_s and frame.time_s - self._seen_s < rest_s:
            return False
        self._seen, self._seen_s = cells, frame.time_s
        return True

    def _difference(self, cells: DepthImage) -> Area:
        nearer, gap = cv2.min(cells, self._seen), cv2.absdiff(cells, self._seen)
        # 60 mm and 12 mm per square metre of depth: stereo noise grows with the square.
        tolerance = cv2.add(cv2.multiply(nearer, nearer, scale=12e-6), (60, 0, 0, 0))
        moved = cv2.compare(gap, tolerance, cv2.CMP_GT)
        if cv2.countNonZero(moved) < _MOVED_PATCH.size:
            return NOWHERE
        patches = cv2.erode(moved, _MOVED_PATCH, borderValue=0)
        if cv2.hasNonZero(patches):
            solid = cv2.subtract(moved, cv2.compare(nearer, (0, 0, 0, 0), cv2.CMP_EQ))
            patches = cv2.erode(solid, _MOVED_PATCH, borderValue=0) | cv2.erode(moved, _HOLE_PATCH, borderValue=0)
        (left, top, wide, high), (rows, columns) = cv2.boundingRect(patches), cells.shape
        return (left / columns, top / rows, (left + wide) / columns, (top + high) / rows) if wide else NOWHERE
