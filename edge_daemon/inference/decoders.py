"""From a network's outputs to candidates, in fractions of the image (0 and 1 are its outer edges)."""

from collections.abc import Callable, Sequence
from functools import cache
from math import inf, sqrt
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_daemon.detections import NO_BOX, NO_HEAD, Box, Point, best_first
from edge_daemon.frames import Floats
from edge_daemon.inference.description import Description

MAX_CANDIDATES = 200
SAME_OBJECT_IOU = 0.45
# SSD300: each feature map's side, its step and box sizes in pixels, and its extra aspect ratios.
SSD300_LEVELS = (
    (38, 8, 30, 60, (2,)),
    (19, 16, 60, 111, (2, 3)),
    (10, 32, 111, 162, (2, 3)),
    (5, 64, 162, 213, (2, 3)),
    (3, 100, 213, 264, (2,)),
    (1, 300, 264, 315, (2,)),
)
SSD_VARIANCES = (0.1, 0.2)


class Candidate(NamedTuple):
    kind: int  # an index into the model's classes
    score: float
    box: Box
    head: Point


# From outputs, the width and height of the input that gave them, and each class's threshold. The best come first.
Decoder = Callable[[Sequence[Floats], tuple[int, int], Description, Sequence[float]], list[Candidate]]


def unsuppressed(boxes: Sequence[Box], scores: Sequence[float], groups: Sequence[int]) -> list[int]:
    """The rows that no better box of the same group overlaps, best first."""
    if len(boxes) < 2:
        return list(range(len(boxes)))
    corner_and_size = [(left, top, right - left, bottom - top) for left, top, right, bottom in boxes]
    return list(map(int, cv2.dnn.NMSBoxesBatched(corner_and_size, scores, groups, 0, SAME_OBJECT_IOU)))


@cache
def _steps_to_neighbours(rows: int, columns: int) -> NDArray[np.int16]:
    """From each cell to the nine round it, in a flattened map."""
    cells = np.arange(rows * columns).reshape(rows, columns)
    round_each = np.lib.stride_tricks.sliding_window_view(np.pad(cells, 1, mode="edge"), (3, 3))
    return np.asarray(round_each.reshape(-1, 9) - cells.reshape(-1, 1), np.int16)


def _round_peaks(heat: Floats, thresholds: Sequence[float]) -> NDArray[np.intp]:
    """The nine flattened places round each peak. Few cells reach a threshold, so only those are compared."""
    _, rows, columns = heat.shape
    while len(thresholds) > 1 and thresholds[-1] == inf:  # most frames are searched for people alone
        thresholds = thresholds[:-1]
    places = (heat[: len(thresholds)] >= np.array(thresholds, np.float32)[:, None, None]).ravel().nonzero()[0]
    near = _steps_to_neighbours(rows, columns).take(places, axis=0, mode="wrap").T + places
    heats = heat.take(near)
    near = near.T[heats[4] == np.maximum.reduce(heats)]
    if len(near) > MAX_CANDIDATES:  # an untrained network's maps can be all peaks
        near = near[np.argsort(-heat.take(near[:, 4]), kind="stable")[:MAX_CANDIDATES]]
    return np.asarray(near)


def heatmap(
    outputs: Sequence[Floats], size: tuple[int, int], description: Description, thresholds: Sequence[float]
) -> list[Candidate]:
    """Peaks of per-class heatmaps. A second output holds, per cell, offsets to a head, its box, and an object's box."""
    heat, geometry = outputs[0][0], outputs[1][0]
    classes, rows, columns = heat.shape
    if classes != len(thresholds) or geometry.shape != (10, rows, columns):
        raise ValueError("expected a heatmap per class and 10 channels of offsets")
    if not len(near := _round_peaks(heat, thresholds)):
        return []
    # The cells round a peak vote, each by its own heat. One alone is a noisier judge.
    says = heat.take(near)
    offsets = np.add.reduce(geometry.reshape(10, -1).take(near, axis=1, mode="wrap") * says, axis=2)
    people, objects = [], []
    for place, say, votes in zip(near[:, 4].tolist(), says.tolist(), offsets.T.tolist(), strict=True):
        nw, north, ne, west, peak, east, sw, south, se = say
        kind, row, column, total = place // (rows * columns), place // columns % rows, place % columns, sum(say)
        # Past the map's edge, a cell stands in for its missing neighbour.
        across = (ne + east + se if column < columns - 1 else 0) - (nw + west + sw if column else 0)
        down = (sw + south + se if row < rows - 1 else 0) - (nw + north + ne if row else 0)
        x, y = (column + 0.5 + across / total) / columns, (row + 0.5 + down / total) / rows
        wide, high, person = total * size[0], total * size[1], description.classes[kind] == "person"
        left, top, right, bottom = votes[2:6] if person else votes[6:]
        box = x + left / wide, y + top / high, x + right / wide, y + bottom / high
        if person:
            people.append(Candidate(kind, peak, box, (x + votes[0] / wide, y + votes[1] / high)))
        else:
            objects.append(Candidate(kind, peak, box, NO_HEAD))
    # People's boxes overlap in any queue, so all stay. An object has one class, so objects are one group.
    kept = unsuppressed([one.box for one in objects], [one.score for one in objects], [0] * len(objects))
    return best_first(people + [objects[row] for row in kept])


@cache
def ssd300_priors() -> Floats:
    """The 8,732 default boxes as centre x, centre y, width and height."""
    priors = []
    for side, step, small, large, ratios in SSD300_LEVELS:
        sizes = [(small, small), (sqrt(small * large),) * 2]
        sizes += [(small * r**power, small / r**power) for r in ratios for power in (0.5, -0.5)]
        priors += [
            ((x + 0.5) * step, (y + 0.5) * step, *size) for y in range(side) for x in range(side) for size in sizes
        ]
    return np.asarray(np.divide(priors, 300), np.float32)


def ssd(
    outputs: Sequence[Floats], size: tuple[int, int], description: Description, thresholds: Sequence[float]
) -> list[Candidate]:
    """Offsets from the default boxes, then class probabilities with the background first."""
    offsets, probabilities, priors = outputs[0][0], outputs[1][0, :, 1:], ssd300_priors()
    if offsets.shape != priors.shape or probabilities.shape != (len(priors), len(thresholds)):
        raise ValueError("expected 8732 x 4 offsets, then 8732 probabilities for the background and each class")
    rows, kinds = np.nonzero(probabilities >= np.array(thresholds, np.float32))
    best = np.argsort(-probabilities[rows, kinds], kind="stable")[: 10 * MAX_CANDIDATES]
    rows, kinds = rows[best], kinds[best]
    scores, offsets, priors = probabilities[rows, kinds].tolist(), offsets[rows], priors[rows]
    centres = priors[:, :2] + SSD_VARIANCES[0] * offsets[:, :2] * priors[:, 2:]
    halves = priors[:, 2:] * np.exp(SSD_VARIANCES[1] * offsets[:, 2:]) / 2
    boxes = np.hstack([centres - halves, centres + halves]).tolist()
    kept = unsuppressed(boxes, scores, kinds.tolist())[:MAX_CANDIDATES]
    return [Candidate(int(kinds[row]), scores[row], boxes[row], NO_HEAD) for row in kept]


def likelihood(
    outputs: Sequence[Floats], size: tuple[int, int], description: Description, thresholds: Sequence[float]
) -> list[Candidate]:
    """PD3net's decoding: each region of the last output above the threshold is a head, at its weighted centroid."""
    chances = outputs[-1].squeeze()
    if chances.ndim != 2 or description.classes != ["person"]:
        raise ValueError("expected one likelihood map, of people")
    # A lower threshold would merge neighbours instead of adding weak heads, so the model's own is the floor.
    level = max(thresholds[0], description.thresholds.get("person", 0.5))
    count, regions = cv2.connectedComponents((chances >= level).view(np.uint8))
    ys, xs = np.nonzero(regions)
    region, weights = regions[ys, xs] - 1, chances[ys, xs]
    scores = np.zeros(count - 1, np.float32)
    np.maximum.at(scores, region, weights)
    centroids = np.column_stack([np.bincount(region, weights * (axis + 0.5), count - 1) for axis in (xs, ys)])
    heads = centroids / np.bincount(region, weights, count - 1)[:, None] / chances.shape[::-1]
    pairs = zip(scores.tolist(), heads.tolist(), strict=True)
    return best_first(Candidate(0, score, NO_BOX, head) for score, head in pairs)[:MAX_CANDIDATES]


DECODERS: dict[str, Decoder] = {"heatmap": heatmap, "ssd": ssd, "likelihood": likelihood}
