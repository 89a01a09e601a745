"""Draws training examples from a site's own labelled frames."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from edge_daemon.errors import UserError
from edge_daemon.frames import DepthFrame
from edge_daemon.inference.preprocess import shrink
from edge_daemon.scene.floor import Floor, find_floor, sample_points
from edge_daemon.training.datasets.entries import HEAD_RADIUS_M, Entry
from edge_daemon.training.labels import Example, Label
from edge_daemon.training.networks.family import Family
from edge_daemon.training.simulator.geometry import Rng, chance

LOOKING_DOWN_DEG = 55
TALLEST_M = 2.2


def _with_head(label: Label, example: Example, floor: Floor | None) -> Label:
    """A head for a person who has only a box: its highest part from above, and near its top edge from the side."""
    lens, (left, top, right, bottom) = example.intrinsics, label.box
    rows, columns = np.nonzero(cv2.erode(example.depth_mm, np.ones((3, 3), np.uint8)))
    inside = (columns >= left) & (columns <= right) & (rows >= top) & (rows <= bottom)
    rows, columns = rows[inside], columns[inside]
    if not len(rows):
        return replace(label, difficult=True)
    rays = np.column_stack([(columns - lens.cx) / lens.fx, (rows - lens.cy) / lens.fy, np.ones(len(rows))])
    points = rays * (example.depth_mm[rows, columns] / 1000)[:, None]
    if floor and floor.tilt_deg > LOOKING_DOWN_DEG:
        heights = floor.from_camera(*points.T)[2]
        heights[heights > TALLEST_M] = 0
    else:
        central = np.abs(columns - (left + right) / 2) <= (right - left) / 4 + 1
        body = np.abs(points[:, 2] - np.median(points[central, 2] if central.any() else points[:, 2])) < 0.5
        heights = np.where(body, -rows * points[:, 2].mean() / lens.fy, -1e3)
    reach_m = HEAD_RADIUS_M * (1 if floor and floor.tilt_deg > LOOKING_DOWN_DEG else 2)
    crown = heights >= np.quantile(heights, 0.995) - reach_m
    head = float(np.median(columns[crown])), float(np.median(rows[crown]))
    return replace(label, head=head, head_radius_px=HEAD_RADIUS_M * lens.fx / float(np.median(points[crown, 2])))


def prepared(entry: Entry, family: Family, shrunk: bool = True) -> Example:
    """With the kind of label that `family` learns from, and `shrunk` to its size."""
    example = entry.load()
    if family.description.decoder == "ssd":
        if not all(label.boxed for label in example.labels):
            raise UserError(f"{entry.picture} has heads without boxes, and ODDS learns from boxes")
        return example
    if shrunk:
        (height, width), size = example.depth_mm.shape, family.description.input_size
        x, y = size[0] / width, size[1] / height
        example = Example(
            shrink(example.depth_mm, *size),
            example.intrinsics.resized(x, y),
            [label.mapped(x, y, (x - 1) / 2, (y - 1) / 2) for label in example.labels],
        )
    labels = example.labels
    if not (headless := [label for label in labels if label.label == "person" and not label.head]):
        return example
    floor = find_floor(sample_points(DepthFrame(example.depth_mm, example.intrinsics, 0)), np.zeros((0, 3), "f"))
    return replace(example, labels=[_with_head(one, example, floor) if one in headless else one for one in labels])


@dataclass(frozen=True)
class Mixture:
    """Simulated frames among the site's keep the model from forgetting what the site's recording does not show."""

    entries: list[Entry]
    load: Callable[[Entry], Example]
    simulated: Callable[[Rng], Example]
    simulated_share: float

    def __call__(self, rng: Rng) -> Example:
        if chance(rng, self.simulated_share):
            return self.simulated(rng)
        return self.load(self.entries[rng.integers(len(self.entries))])
