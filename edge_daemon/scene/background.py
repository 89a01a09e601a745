"""What the fixed camera sees when nobody is there."""

from collections.abc import Iterable, Sequence

import numpy as np

from edge_daemon.frames import DepthFrame

CELLS_ACROSS = 80
LEARN_EVERY_S = 1
STEADY_LOOKS = 4


class Background:
    """A cell is learned once it has held still for a few seconds with no tracked person over it."""

    def __init__(self) -> None:
        self._depth_mm = self._last_mm = self._steady = np.zeros((0, 0), np.int32)
        self._rows_mm: list[memoryview] = []  # single cells are read faster from these
        self._step = 1
        self._due_s = -float("inf")

    def is_due(self, time_s: float) -> bool:
        return time_s >= self._due_s

    def learn(self, frame: DepthFrame, occupied: Iterable[Sequence[float]]) -> None:
        self._due_s = frame.time_s + LEARN_EVERY_S
        step = self._step = max(1, frame.depth_mm.shape[1] // CELLS_ACROSS)
        now_mm = frame.depth_mm[step // 2 :: step, step // 2 :: step].astype(np.int32)
        if now_mm.shape != self._depth_mm.shape:
            self._depth_mm, self._last_mm, self._steady = (np.zeros_like(now_mm) for _ in range(3))
        self._steady = np.where(np.abs(now_mm - self._last_mm) < 60 + now_mm // 25, self._steady + 1, 0)
        for box in occupied:
            left, top, right, bottom = (max(0, int(edge / step)) for edge in box)
            self._steady[top : bottom + 1, left : right + 1] = 0
        np.minimum(self._steady, STEADY_LOOKS, out=self._steady)
        self._depth_mm, self._last_mm = np.where(self._steady == STEADY_LOOKS, now_mm, self._depth_mm), now_mm
        self._rows_mm = [row.data for row in self._depth_mm]

    def explains(self, x: float, y: float, depth_m: float) -> bool:
        """Whether this pixel showed a surface at this depth before anything came."""
        row, column = int(y / self._step), int(x / self._step)
        tolerance_mm, columns = 60 + 25 * depth_m, slice(max(0, column - 1), column + 2)
        low_mm, high_mm = 1000 * depth_m - tolerance_mm, 1000 * depth_m + tolerance_mm
        rows = self._rows_mm[max(0, row - 1) : row + 2]
        return len([known_mm for cells in rows for known_mm in cells[columns] if low_mm < known_mm < high_mm]) >= 3
