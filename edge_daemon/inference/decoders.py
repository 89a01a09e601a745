"""From a network's outputs to candidates, in fractions of the image (0 and 1 are its outer edges)."""

from collections.abc import Callable, Sequence
from functools import cache
from math import sqrt
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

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


class Candidates(NamedTuple):
    kinds: NDArray[np.intp]  # indices into the model's classes
    scores: Floats
    boxes: Floats
    heads: Floats


Decoder = Callable[[Sequence[Floats], Description, Floats], Candidates]


def _best_first(scores: Floats) -> NDArray[np.intp]:
    return (-scores).argsort(kind="stable")[:MAX_CANDIDATES]


def unsuppressed(boxes: Floats, scores: Floats, groups: NDArray[np.intp]) -> NDArray[np.intp]:
    """The rows that no better box of the same group overlaps, best first."""
    if len(boxes) < 2:
        return np.arange(len(boxes))
    corner_and_size = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], dtype=np.float64)
    kept = cv2.dnn.NMSBoxesBatched(corner_and_size, scores, groups.astype(np.int32), 0, SAME_OBJECT_IOU)
    return np.asarray(kept, np.intp).ravel()


@cache
def _steps_to_neighbours(rows: int, columns: int) -> NDArray[np.intp]:
    """From each cell to the nine round it, in a flattened map."""
    cells = np.arange(rows * columns).reshape(rows, columns)
    round_each = np.lib.stride_tricks.sliding_window_view(np.pad(cells, 1, mode="edge"), (3, 3))
    return np.asarray(round_each.reshape(-1, 9) - cells.reshape(-1, 1))


def _peaks(heat: Floats, thresholds: Floats) -> NDArray[np.intp]:
    """Their places in the flattened maps, best first. Few cells reach a threshold, so only those are compared."""
    _, rows, columns = heat.shape
    places = (heat.reshape(len(heat), -1) >= thresholds[:, None]).ravel().nonzero()[0]
    near = heat.take(_steps_to_neighbours(rows, columns).take(places, axis=0, mode="wrap").T + places)
    places = places[near[4] == near.max(axis=0)]
    return np.asarray(places[_best_first(heat.take(places))])


@cache
def _centres(rows: int, columns: int) -> Floats:
    ys, xs = np.indices((rows, columns)).reshape(2, -1, 1) + 0.5
    return np.hstack([xs / columns, ys / rows] * 5, dtype=np.float32)


def heatmap(outputs: Sequence[Floats], description: Description, thresholds: Floats) -> Candidates:
    """Peaks of per-class heatmaps. A second output holds, per cell, offsets to a head, its box, and an object's box."""
    heat, geometry = outputs[0][0], outputs[1][0]
    classes, rows, columns = heat.shape
    if classes != len(thresholds) or geometry.shape != (10, rows, columns):
        raise ValueError("expected a heatmap per class and 10 channels of offsets")
    cells = _peaks(heat, thresholds)
    scores, (kinds, cells) = heat.take(cells), np.divmod(cells, rows * columns)
    # The cells round a peak vote, each by its own heat. One alone is a noisier judge.
    near = _steps_to_neighbours(rows, columns)[cells] + cells[:, None]
    says = heat.reshape(classes, -1)[kinds[:, None], near]
    votes = geometry.reshape(10, -1).T[near] / np.array(description.input_size * 5, "f") + _centres(rows, columns)[near]
    points = (says[:, None] @ votes)[:, 0] / says.sum(axis=1, keepdims=True)
    person = (kinds == (description.classes.index("person") if "person" in description.classes else -1))[:, None]
    boxes, heads = np.where(person, points[:, 2:6], points[:, 6:]), np.where(person, points[:, :2], np.float32("nan"))
    if person.all():
        return Candidates(kinds, scores, boxes, heads)
    # People's boxes overlap in any queue, so each is its own group. An object has one class, so objects share one.
    kept = unsuppressed(boxes, scores, person[:, 0] * np.arange(1, len(kinds) + 1))
    return Candidates(kinds[kept], scores[kept], boxes[kept], heads[kept])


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


def ssd(outputs: Sequence[Floats], description: Description, thresholds: Floats) -> Candidates:
    """Offsets from the default boxes, then class probabilities with the background first."""
    offsets, probabilities, priors = outputs[0][0], outputs[1][0, :, 1:], ssd300_priors()
    if offsets.shape != priors.shape or probabilities.shape != (len(priors), len(thresholds)):
        raise ValueError("expected 8732 x 4 offsets, then 8732 probabilities for the background and each class")
    rows, kinds = np.nonzero(probabilities >= thresholds)
    best = np.argsort(-probabilities[rows, kinds], kind="stable")[: 10 * MAX_CANDIDATES]
    rows, kinds = rows[best], kinds[best]
    scores, offsets, priors = probabilities[rows, kinds], offsets[rows], priors[rows]
    centres = priors[:, :2] + SSD_VARIANCES[0] * offsets[:, :2] * priors[:, 2:]
    halves = priors[:, 2:] * np.exp(SSD_VARIANCES[1] * offsets[:, 2:]) / 2
    boxes = np.hstack([centres - halves, centres + halves], dtype=np.float32)
    kept = unsuppressed(boxes, scores, kinds)[:MAX_CANDIDATES]
    return Candidates(kinds[kept], scores[kept], boxes[kept], np.full((len(kept), 2), np.nan, np.float32))


def likelihood(outputs: Sequence[Floats], description: Description, thresholds: Floats) -> Candidates:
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
    best = _best_first(scores)
    no_boxes = np.full((len(best), 4), np.nan, np.float32)
    return Candidates(np.zeros(len(best), np.intp), scores[best], no_boxes, heads[best].astype(np.float32))


DECODERS: dict[str, Decoder] = {"heatmap": heatmap, "ssd": ssd, "likelihood": likelihood}
