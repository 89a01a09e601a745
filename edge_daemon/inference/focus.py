"""Between scans of the whole picture, the first network needs only the part with people or movement in it."""

from math import ceil, inf
from typing import NamedTuple

from edge_daemon.detections import Detections
from edge_daemon.inference.runtimes import OnnxRuntime, Runtime

ANY_SIZE = "rows", "columns"  # what a network calls its input's axes, if it can take a part
MARGIN_PX = 16  # of the network's input. With less, people score lower than in the whole picture
SIDE_STEP_PX, CORNER_STEP_PX = 32, 8  # the network's coarsest stride, and its finest
WIDEST_SHARE = 0.7  # of the picture. With its margin, a larger part is the whole

Area = tuple[float, float, float, float]  # left, top, right and bottom, in fractions of the picture
NOWHERE: Area = inf, inf, -inf, -inf
EVERYWHERE: Area = 0, 0, 1, 1


def takes_parts(runtime: Runtime) -> bool:
    return isinstance(runtime, OnnxRuntime) and runtime.input_shape[1:] == ANY_SIZE


def _round_both(one: Area, other: Area) -> Area:
    return min(one[0], other[0]), min(one[1], other[1]), max(one[2], other[2]), max(one[3], other[3])


def _covering(low: float, high: float, side_px: int) -> slice:
    low, high = max(0, low * side_px - MARGIN_PX), min(side_px, high * side_px + MARGIN_PX)
    length = min(side_px, SIDE_STEP_PX * ceil((high - low) / SIDE_STEP_PX))
    start = min(max(0, CORNER_STEP_PX * round((low + high - length) / 2 / CORNER_STEP_PX)), side_px - length)
    return slice(start, start + length)


class Part(NamedTuple):
    """Of a picture."""

    rows: slice
    columns: slice

    @classmethod
    def round(cls, area: Area, width: int, height: int) -> "Part":
        left, top, right, bottom = area
        return cls(_covering(top, bottom, height), _covering(left, right, width))

    @property
    def size(self) -> tuple[int, int]:
        return self.columns.stop - self.columns.start, self.rows.stop - self.rows.start

    def resized(self, scale_x: float, scale_y: float) -> "Part":
        (top, bottom), (left, right) = ((span.start, span.stop) for span in self)
        return Part(
            slice(round(top * scale_y), round(bottom * scale_y)), slice(round(left * scale_x), round(right * scale_x))
        )


class Focus:
    """Holds everyone whom the network has suspected since it last saw the whole picture."""

    def __init__(self) -> None:
        self._people = NOWHERE

    @property
    def is_narrow(self) -> bool:
        left, top, right, bottom = self._people
        return self._people == NOWHERE or (right - left) * (bottom - top) < WIDEST_SHARE

    def area(self, moved: Area) -> Area:
        return _round_both(self._people, moved)

    def note(self, people: Detections, shape: tuple[int, ...], anew: bool) -> None:
        if anew:
            self._people = NOWHERE
        if people:
            # A head can lie outside its box.
            lefts, tops, rights, bottoms, xs, ys = zip(*[(*one.box, *one.head) for one in people], strict=True)
            height, width = shape
            left, top, right, bottom = min(lefts + xs), min(tops + ys), max(rights + xs), max(bottoms + ys)
            self._people = _round_both(self._people, (left / width, top / height, right / width, bottom / height))
