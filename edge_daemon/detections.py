"""What a model found in one frame. A frame has so few that plain Python beats NumPy's cost for each call."""

from collections.abc import Iterable, Sequence
from math import isnan, nan
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from edge_daemon.classes import CLASSES, PERSON

Box = Sequence[float]  # left, top, right and bottom
Point = Sequence[float]
NO_BOX, NO_HEAD = (nan,) * 4, (nan,) * 2
_Scored = TypeVar("_Scored")  # anything with a `score`


def _rounded(values: Sequence[float], digits: int) -> list[float] | None:
    scale = 10**digits
    return None if isnan(values[0]) else [round(value * scale) / scale for value in values]


class Detection(NamedTuple):
    """Values are NaN where the model or the depth gives none."""

    label: int  # an index into CLASSES
    score: float
    box: Box  # in the source frame's pixels
    head: Point  # likewise
    position_m: Point  # in the camera's frame: x right, y down, z forward

    def scored(self, score: float) -> "Detection":
        return Detection(self.label, score, self.box, self.head, self.position_m)

    def record(self) -> dict[str, Any]:
        """Plain rounded values, with None for what is missing."""
        return {
            "label": CLASSES[self.label],
            "score": round(self.score, 3),
            "box": _rounded(self.box, 1),
            "head": _rounded(self.head, 1),
            "position_m": _rounded(self.position_m, 3),
        }


Detections = list[Detection]  # best score first


def best_first(found: Iterable[_Scored]) -> list[_Scored]:
    return sorted(found, key=attrgetter("score"), reverse=True)


def people_in(found: Detections) -> Detections:
    return [one for one in found if one.label == PERSON]


def objects_in(found: Detections) -> Detections:
    return [one for one in found if one.label != PERSON]
