"""What a model found in one frame, as parallel arrays."""

from dataclasses import dataclass
from math import isnan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_daemon.classes import CLASSES
from edge_daemon.frames import Floats


def _rounded(values: list[float], digits: int) -> list[float] | None:
    scale = 10**digits
    return None if isnan(values[0]) else [round(value * scale) / scale for value in values]


@dataclass(frozen=True, slots=True)
class Detections:
    """One row per detection, best score first. A row is NaN where the model or the depth gives no value."""

    labels: NDArray[np.intp]  # N indices into CLASSES
    scores: Floats  # N
    boxes: Floats  # N x 4: left, top, right, bottom in the source frame's pixels
    heads: Floats  # N x 2: x, y in the source frame's pixels
    positions_m: Floats  # N x 3 in the camera's frame: x right, y down, z forward

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: NDArray[np.intp] | NDArray[np.bool_] | slice) -> "Detections":
        return Detections(
            self.labels[rows], self.scores[rows], self.boxes[rows], self.heads[rows], self.positions_m[rows]
        )

    @classmethod
    def empty(cls) -> "Detections":
        scores, boxes, heads, positions_m = (np.empty(shape, np.float32) for shape in (0, (0, 4), (0, 2), (0, 3)))
        return cls(np.empty(0, np.intp), scores, boxes, heads, positions_m)

    def joined(self, other: "Detections") -> "Detections":
        if not len(other):
            return self
        both = Detections(*(np.concatenate([getattr(self, name), getattr(other, name)]) for name in self.__slots__))
        return both[np.argsort(-both.scores, kind="stable")]

    def records(self) -> list[dict[str, Any]]:
        """Plain rounded values, with None for what is missing."""
        return [
            {
                "label": CLASSES[label],
                "score": round(score, 3),
                "box": _rounded(box, 1),
                "head": _rounded(head, 1),
                "position_m": _rounded(position_m, 3),
            }
            for label, score, box, head, position_m in zip(
                *(getattr(self, name).tolist() for name in self.__slots__), strict=True
            )
        ]
