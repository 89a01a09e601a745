"""Notices what has moved, so that the network can leave the rest alone."""

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

from edge_daemon.frames import DepthFrame, DepthImage
from edge_daemon.inference.focus import EVERYWHERE, NOWHERE, Area
from edge_daemon.inference.preprocess import shrink

CELL_RAD = 0.011  # a head spans two cells at 8 m
REFRESH_S, EMPTY_REFRESH_S = 2, 10  # whoever enters an empty room changes the picture
ALERT_S = 0.5


def _with_neighbours(marks: NDArray[np.bool_], step: int, columns: int) -> NDArray[np.bool_]:
    """Those of a flattened picture's marks that have others `step` to the left, above, and both."""
    pairs, kept = marks[step:] & marks[:-step], np.zeros(len(marks), bool)
    np.bitwise_and(pairs[step * columns :], pairs[: -step * columns], kept[step * (columns + 1) :])
    return kept


class StillnessGate:
    """Compares with the last frame that the network saw, so that slow movement adds up until it is noticed."""

    def __init__(self) -> None:
        self._seen: DepthImage = np.empty((0, 0), np.uint16)
        self._bounds: tuple[MatLike, MatLike] | None = None  # of depths that count as unmoved
        self._seen_s = self._changed_s = -float("inf")
        self.alert_s = ALERT_S  # for which the network keeps going after a change
        self.moved = EVERYWHERE

    def needs_inference(self, frame: DepthFrame, empty: bool, where: bool = True) -> bool:
        """Unless `where` the picture has moved is wanted, a recent change is answer enough."""
        if not where and frame.time_s - self._changed_s < ALERT_S / 2:
            self.moved = EVERYWHERE
            return True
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
        self._seen, self._seen_s, self._bounds = cells, frame.time_s, None
        return True

    def _difference(self, cells: DepthImage) -> Area:
        if self._bounds is None:
            # 60 mm and 12 mm per square metre of depth: stereo noise grows with the square.
            tolerance = cv2.multiply(self._seen, self._seen, scale=12e-6) + 60
            self._bounds = cv2.subtract(self._seen, tolerance), cv2.add(self._seen, tolerance)
        unmoved, columns = cv2.inRange(cells, *self._bounds), cells.shape[1]
        if cells.size - cv2.countNonZero(unmoved) < 4:  # too few for a patch
            return NOWHERE
        # Noise moves single cells and thin outlines, and speckles the rims of holes. A body moves a patch.
        moved = unmoved.ravel() == 0
        patches = _with_neighbours(moved, 1, columns)
        if not np.count_nonzero(patches):
            return NOWHERE
        solid = moved & (np.minimum(cells, self._seen).ravel() > 0)
        patches = _with_neighbours(solid, 1, columns) | _with_neighbours(patches, 2, columns)
        (left, top, wide, high), rows = cv2.boundingRect(patches.reshape(cells.shape).view(np.uint8)), len(cells)
        return (left / columns, top / rows, (left + wide) / columns, (top + high) / rows) if wide else NOWHERE
