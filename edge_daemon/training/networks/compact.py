"""The default network: a small fully convolutional detector of heads, person boxes and carried objects."""

from math import ceil, floor, sqrt

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_daemon.classes import CLASSES, PERSON
from edge_daemon.frames import Floats
from edge_daemon.inference.description import Description
from edge_daemon.training.labels import Example, Label
from edge_daemon.training.networks.family import Family
from edge_daemon.training.networks.layers import Residual, layer

INPUT_SIZE = (256, 192)
STRIDE = 4
GEOMETRY_CHANNELS = 10  # from a cell's centre, in input pixels: a head's x and y, a person's box, an object's box
GEOMETRY_UNIT_PX = 16
OBJECT_BOX_WEIGHT = 4  # objects are small or thin, so a pixel's error spoils their overlap
BODY_SIGMAS = 12  # about the size of a person's box, in those of their head's bump
MASKS = 2  # of people and of objects; learning them speeds up training, and they are not exported


class Compact(nn.Module):
    """Works at strides 8 to 32, where arithmetic is cheap, and unfolds each stride-8 cell into four outputs."""

    def __init__(self) -> None:
        super().__init__()
        self.down8 = nn.Sequential(layer(5, 32, 4, 4), layer(32, 48, stride=2), Residual(48))
        self.down16 = nn.Sequential(layer(48, 80, stride=2), Residual(80))
        self.down32 = nn.Sequential(layer(80, 128, stride=2), Residual(128), layer(128, 80, 1, relu=False))
        self.doubled = nn.Upsample(scale_factor=2.0)
        self.up16 = nn.Sequential(layer(80, 80), layer(80, 48, 1, relu=False))
        self.up8 = nn.Sequential(layer(48, 64), layer(64, 128, 1))
        self.heat = nn.Conv2d(128, 4 * len(CLASSES), 1)
        self.geometry = nn.Conv2d(128, 4 * GEOMETRY_CHANNELS, 1)
        self.masks = nn.Conv2d(128, 4 * MASKS, 1)
        assert self.heat.bias is not None
        nn.init.constant_(self.heat.bias, -4)

    def features(self, x: Tensor) -> Tensor:
        at8 = self.down8(x)
        at16 = self.down16(at8)
        at16 = self.up16(at16 + self.doubled(self.down32(at16)))
        return self.up8(at8 + self.doubled(at16))  # type: ignore[no-any-return]

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        at8 = self.features(x)
        heat, geometry = functional.pixel_shuffle(self.heat(at8), 2), functional.pixel_shuffle(self.geometry(at8), 2)
        if self.training:
            return heat, geometry * GEOMETRY_UNIT_PX, functional.pixel_shuffle(self.masks(at8), 2)
        return heat.sigmoid(), geometry * GEOMETRY_UNIT_PX


class _Targets:
    def __init__(self, rows: int, columns: int) -> None:
        self.heat = np.zeros((len(CLASSES), rows, columns), np.float32)
        self.heat_weight = np.ones_like(self.heat)
        self.geometry = np.zeros((GEOMETRY_CHANNELS, rows, columns), np.float32)
        self.geometry_weight = np.zeros_like(self.geometry)
        self._claims = np.zeros((2, rows, columns), np.float32)

    def add(self, label: Label, overhead: bool) -> None:
        kind = CLASSES.index(label.label)
        left, top, right, bottom = label.box
        wide, high = right - left, bottom - top
        if label.head:
            (x, y), sigma_x = label.head, max(3.0, 0.5 * label.head_radius_px)
            sigma_y = sigma_x
        else:
            x, y, sigma_x, sigma_y = left + wide / 2, top + high / 2, max(3.0, wide / 6), max(3.0, high / 6)
        rows, columns = (
            slice(max(0, floor((centre - 3 * sigma) / STRIDE)), max(0, min(n, ceil((centre + 3 * sigma) / STRIDE))))
            for centre, sigma, n in ((y, sigma_y, self.heat.shape[1]), (x, sigma_x, self.heat.shape[2]))
        )
        ys, xs = (np.arange(span.start, span.stop) * STRIDE + (STRIDE - 1) / 2 for span in (rows, columns))
        ys = ys[:, None]
        bump = np.exp(-0.5 * (((xs - x) / sigma_x) ** 2 + ((ys - y) / sigma_y) ** 2))
        if not bump.size:
            return
        heat, weight = self.heat[kind, rows, columns], self.heat_weight[kind, rows, columns]
        if label.difficult:
            weight[(bump > 0.08) & (heat < 0.3)] = 0
            return
        bump /= bump.max()
        # Large bumps cover more cells; without this, near people would drown out distant ones.
        weight[(bump > heat) & (bump > 0.1)] = 4.5 / sqrt(sigma_x * sigma_y)
        weight[(bump > heat) & (bump > 0.3)] *= label.cost_of_missing(overhead)
        np.maximum(heat, bump, out=heat)

        claims = self._claims[int(kind != PERSON), rows, columns]
        voters = np.maximum(abs(xs - x), abs(ys - y)) < 1.51 * STRIDE  # the nine cells that the decoder asks
        taught = (bump > 0.3) | voters
        own = taught & (bump > claims)
        np.maximum(claims, bump, out=claims)
        share = (bump / bump[taught].sum())[own] * (1 if kind == PERSON else OBJECT_BOX_WEIGHT)
        offsets = [(left - xs, wide), (top - ys, high), (right - xs, wide), (bottom - ys, high)]
        if label.head:  # weighed by the box's own size, errors would favour small boxes, and limbs would be cut off
            sides = [(offset, BODY_SIGMAS * sigma_x) for offset, _ in offsets]
            offsets = [(x - xs, 8 * sigma_x), (y - ys, 8 * sigma_y), *sides * label.boxed]
        first = 6 if kind != PERSON else 0 if label.head else 2
        for channel, (offset, extent) in enumerate(offsets, first):
            self.geometry[channel, rows, columns][own] = np.broadcast_to(offset, own.shape)[own]
            self.geometry_weight[channel, rows, columns][own] = share / (extent + STRIDE)


def targets(example: Example) -> tuple[Floats, ...]:
    """What `loss` needs, for an example at the input's size."""
    height, width = example.depth_mm.shape
    made = _Targets(height // STRIDE, width // STRIDE)
    for label in sorted(example.labels, key=lambda label: label.difficult):
        made.add(label, example.overhead)
    masks = np.full((MASKS, *made.heat.shape[1:]), -1, np.float32)
    if example.owners is not None:
        kinds = np.array([label.label != "person" for label in example.labels] + [-1])
        masks[:] = kinds[example.owners[2::STRIDE, 2::STRIDE]] == np.arange(MASKS)[:, None, None]
    return made.heat, made.heat_weight, made.geometry, made.geometry_weight, masks


def focal_loss(logits: Tensor, heat: Tensor, weight: Tensor) -> Tensor:
    """Per class. With this quality focal loss, the score at a peak ranks detections, whatever the size of the bump."""
    surprise = functional.binary_cross_entropy_with_logits(logits, heat, reduction="none")
    return (surprise * (logits.sigmoid() - heat).square() * weight).sum(dim=(0, 2, 3)) / len(heat)


def loss(outputs: tuple[Tensor, ...], wanted: list[Tensor]) -> dict[str, Tensor]:
    logits, geometry, mask_logits = outputs
    heat, heat_weight, true_geometry, geometry_weight, masks = wanted
    focal = focal_loss(logits, heat, heat_weight)
    mask_loss = functional.binary_cross_entropy_with_logits(mask_logits, masks, (masks >= 0).float())
    return {
        "people": focal[PERSON],
        "objects": focal.sum() - focal[PERSON],
        "geometry": 0.5 * torch.sum((geometry - true_geometry).abs() * geometry_weight) / len(heat),
        "masks": 6 * mask_loss,
    }


FAMILY = Family(
    Description(
        classes=list(CLASSES),
        input_size=INPUT_SIZE,
        preprocessing="relief",
        decoder="heatmap",
        outputs=["heatmaps", "geometry"],
    ),
    targets,
    loss,
)
