"""Labelled frames, from the simulator or from a data set."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edge_daemon.classes import ClassName
from edge_daemon.frames import DepthImage, Intrinsics

Box = tuple[float, float, float, float]

FAINT_HEAD_COST = 5


def clipped(box: Box, window: Box) -> tuple[Box, float]:
    """The part of `box` within `window`, and its share of the box's area: 0 if nothing is left."""
    left, top, right, bottom = box
    part = max(left, window[0]), max(top, window[1]), min(right, window[2]), min(bottom, window[3])
    area = max(0, part[2] - part[0]) * max(0, part[3] - part[1])
    return part, area and area / ((right - left) * (bottom - top))


@dataclass(frozen=True, slots=True)
class Label:
    """The ground truth for one person or object."""

    label: ClassName
    box: Box  # of the visible part: left, top, right, bottom in pixels
    head: tuple[float, float] | None = None
    head_radius_px: float = 0
    difficult: bool = False  # too hidden to demand: neither a miss nor a false detection
    traits: frozenset[str] = frozenset()
    identity: int = 0  # the same in every frame of a sequence
    boxed: bool = True  # False where only the head was labelled, and `box` is that point

    def cost_of_missing(self, overhead: bool) -> int:
        """Children and dark heads score low unless a miss costs more. On walls, clutter would gain too."""
        return FAINT_HEAD_COST if overhead and self.traits & {"child", "dark_head"} else 1

    def mapped(self, scale_x: float, scale_y: float, shift_x: float, shift_y: float) -> "Label":
        left, right = sorted(x * scale_x + shift_x for x in self.box[::2])
        top, bottom = sorted(y * scale_y + shift_y for y in self.box[1::2])
        head = self.head and (self.head[0] * scale_x + shift_x, self.head[1] * scale_y + shift_y)
        return replace(
            self, box=(left, top, right, bottom), head=head, head_radius_px=self.head_radius_px * abs(scale_y)
        )


@dataclass(frozen=True, slots=True)
class Example:
    depth_mm: DepthImage
    intrinsics: Intrinsics
    labels: list[Label]
    owners: NDArray[np.int16] | None = None  # per pixel, the index into `labels`, or -1
    overhead: bool = False  # such a view is still plausible upside down
    head_score: float | None = None  # in a close-up of a doubtful head, what the first network gave it

    def flipped(self, across: bool, down: bool) -> "Example":
        height, width = self.depth_mm.shape
        step_x, step_y = 1 - 2 * across, 1 - 2 * down
        shift_x, shift_y = across * (width - 1), down * (height - 1)
        lens = self.intrinsics
        return replace(
            self,
            depth_mm=np.ascontiguousarray(self.depth_mm[::step_y, ::step_x]),
            intrinsics=replace(lens, cx=lens.cx * step_x + shift_x, cy=lens.cy * step_y + shift_y),
            labels=[label.mapped(step_x, step_y, shift_x, shift_y) for label in self.labels],
            owners=None if self.owners is None else self.owners[::step_y, ::step_x],
        )
