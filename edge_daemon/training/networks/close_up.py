"""compact's second network: it judges the object or the head in the middle of a small window."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_daemon.classes import CLASSES
from edge_daemon.frames import Floats
from edge_daemon.inference.close_ups import EVEN_ODDS, LOG_ODDS_PER_SCORE
from edge_daemon.inference.preprocess import CHANNELS, close_up
from edge_daemon.training.labels import Example
from edge_daemon.training.networks.layers import Residual, layer

SIDE_PX = 64
STRIDE = 8
MASK_STRIDE = 2
BOX_UNIT_PX = 16
NOTHING = 0  # takes the place of people among the classes
VOTES = (len(CLASSES), 4, 1)  # for the class, the box's sides, and how well that box fits


class Layout(NamedTuple):
    says: int
    blocks: int
    judges_heads: bool


LAYOUTS = {SIDE_PX: Layout(5, 1, True), 48: Layout(1, 0, False)}  # by a window's side. Stored models have either


class CloseUp(nn.Module):
    """Every cell votes, and also says how much its vote should count.

    Each side of the box has a say of its own, so that the cells at a long object's tips can decide it.
    """

    def __init__(self, side_px: int = SIDE_PX) -> None:
        super().__init__()
        self.input_shape = CHANNELS["relief"], side_px, side_px
        self._says, blocks, judges_heads = LAYOUTS[side_px]
        self.down4 = nn.Sequential(layer(CHANNELS["relief"], 16, 2, 2), layer(16, 40, stride=2), layer(40, 48))
        self.down8 = nn.Sequential(layer(48, 80, stride=2), Residual(80))
        context = layer(80, 96, stride=2), layer(96, 96), *[Residual(96)] * blocks
        self.down16 = nn.Sequential(*context, layer(96, 80, 1, relu=False))
        self.doubled = nn.Upsample(scale_factor=2.0)
        self.up8 = nn.Sequential(*[Residual(80)] * blocks, layer(80, 192, 1))
        self.votes = nn.Conv2d(192, sum(VOTES) + self._says, 1)
        self.heads = nn.Conv2d(192, 4, 1) if judges_heads else None
        self.mask = nn.Conv2d(192, (STRIDE // MASK_STRIDE) ** 2, 1)
        along = torch.arange(STRIDE / 2, side_px, STRIDE) - side_px / 2
        self.cells = nn.Buffer(torch.cartesian_prod(along, along).T[[1, 0, 1, 0]], persistent=False)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        at8 = self.down8(self.down4(x))
        at8 = self.up8(at8 + self.doubled(self.down16(at8)))
        kinds, sides, fit, say = self.votes(at8).float().flatten(2).split([*VOTES, self._says], dim=1)
        weights = say.softmax(dim=2)
        kinds, fit = ((votes * weights[:, :1]).sum(dim=2) for votes in (kinds, fit))
        box = ((sides * BOX_UNIT_PX + self.cells) * weights[:, -4:]).sum(dim=2)
        heads = [self._head(self.heads(at8))] if self.heads else []
        if self.training:
            return kinds, box, fit[:, 0], functional.pixel_shuffle(self.mask(at8), STRIDE // MASK_STRIDE)[:, 0], *heads
        return kinds.softmax(dim=1)[:, 1:] * fit.sigmoid().sqrt(), box, *(head[:, 0] for head in heads)

    def _head(self, votes: Tensor) -> Tensor:
        """The log odds to add to the first network's, then x and y, which only help it to learn."""
        evidence, spots, say = votes.float().flatten(2).split([1, 2, 1], dim=1)
        return torch.sum(torch.cat([evidence, spots * BOX_UNIT_PX + self.cells[:2]], dim=1) * say.softmax(dim=2), dim=2)


def _overlap(boxes: Tensor, others: Tensor) -> Tensor:
    shared = torch.minimum(boxes[:, 2:], others[:, 2:]) - torch.maximum(boxes[:, :2], others[:, :2])
    shared, ours, theirs = (
        sides.clamp(min=0).prod(dim=1) for sides in (shared, boxes[:, 2:] - boxes[:, :2], others[:, 2:] - others[:, :2])
    )
    return shared / (ours + theirs - shared + 1e-6)


def _head_losses(heads: Tensor, wanted: Tensor) -> dict[str, Tensor]:
    """The network learns only what it can add to the first one's odds."""
    first_scores, real, costs, spots = wanted[:, 0], wanted[:, 1], wanted[:, 2], wanted[:, 3:]
    log_odds = heads[:, 0] + (first_scores - EVEN_ODDS) * LOG_ODDS_PER_SCORE
    misses_px = (heads[:, 1:] - spots.nan_to_num()).abs() * spots.isfinite()
    return {
        "heads": 3 * functional.binary_cross_entropy_with_logits(log_odds, real, (first_scores > 0) * costs),
        "spots": 0.2 * misses_px.mean(),
    }


class _Lesson:
    """An example is a window, with its object or person as the only label, or with none."""

    def inputs(self, example: Example) -> Floats:
        inputs = np.empty((CHANNELS["relief"], *example.depth_mm.shape), np.float32)
        close_up(example.depth_mm, example.intrinsics.fx, inputs, example.head_score is not None)
        return inputs

    def encode(self, example: Example) -> tuple[Floats, ...]:
        side_px = len(example.depth_mm)
        wanted, mask = np.zeros(5, np.float32), np.full((side_px // MASK_STRIDE,) * 2, -1, np.float32)
        head = np.array([example.head_score or 0, len(example.labels), 1, np.nan, np.nan], np.float32)
        for label in example.labels:
            wanted[:] = CLASSES.index(label.label), *(side - (side_px - 1) / 2 for side in label.box)
            if label.head:
                head[2:] = label.cost_of_missing(example.overhead), *np.subtract(label.head, (side_px - 1) / 2)
            if example.owners is not None:
                mask[:] = example.owners[::MASK_STRIDE, ::MASK_STRIDE] == 0
        return self.inputs(example), wanted, mask, head

    def loss(self, outputs: tuple[Tensor, ...], wanted: list[Tensor]) -> dict[str, Tensor]:
        kinds, boxes, fits, masks, *heads = outputs
        true_kinds, true_boxes, true_masks = wanted[0][:, 0].long(), wanted[0][:, 1:], wanted[1]
        shown, of_objects = (true_kinds != NOTHING).float(), wanted[2][:, 0] == 0
        # Measured against the true size alone, errors on small objects would count most, and every box would shrink.
        both = (true_boxes + 3 * boxes.detach()) / 4
        extents = (both[:, 2:] - both[:, :2]).clamp(min=0).repeat(1, 2) + 3
        true_fits = ((_overlap(boxes.detach(), true_boxes) - 0.3) / 0.4).clamp(0, 1)
        return {
            "classes": torch.mean(functional.cross_entropy(kinds, true_kinds, reduction="none") * of_objects),
            "boxes": 6 * torch.mean((boxes - true_boxes).abs() / extents * shown[:, None]),
            "fits": 0.6 * functional.binary_cross_entropy_with_logits(fits, true_fits, shown),
            "masks": 8 * functional.binary_cross_entropy_with_logits(masks, true_masks, (true_masks >= 0).float()),
        } | (_head_losses(heads[0], wanted[2]) if heads else {})


LESSON = _Lesson()
