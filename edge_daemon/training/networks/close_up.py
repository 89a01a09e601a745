"""compact's second network: it names and boxes the object in the middle of a small window."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_daemon.classes import CLASSES
from edge_daemon.frames import Floats
from edge_daemon.inference.preprocess import CHANNELS, close_up
from edge_daemon.training.labels import Example
from edge_daemon.training.networks.layers import Residual, layer

SIDE_PX = 64
FIRST_SIDE_PX = 48  # stored models of this size have one say and fewer layers
STRIDE = 8
MASK_STRIDE = 2
BOX_UNIT_PX = 16
NOTHING = 0  # takes the place of people among the classes
VOTES = (len(CLASSES), 4, 1)  # for the class, the box's sides, and how well that box fits


class CloseUp(nn.Module):
    """Every cell votes, and also says how much its vote should count.

    Each side of the box has a say of its own, so that the cells at a long object's tips can decide it.
    """

    def __init__(self, side_px: int = SIDE_PX) -> None:
        super().__init__()
        self.input_shape = CHANNELS["relief"], side_px, side_px
        self._says, blocks = (1, 0) if side_px == FIRST_SIDE_PX else (5, 1)
        self.down4 = nn.Sequential(layer(CHANNELS["relief"], 16, 2, 2), layer(16, 40, stride=2), layer(40, 48))
        self.down8 = nn.Sequential(layer(48, 80, stride=2), Residual(80))
        context = layer(80, 96, stride=2), layer(96, 96), *[Residual(96)] * blocks
        self.down16 = nn.Sequential(*context, layer(96, 80, 1, relu=False))
        self.up8 = nn.Sequential(*[Residual(80)] * blocks, layer(80, 192, 1))
        self.votes = nn.Conv2d(192, sum(VOTES) + self._says, 1)
        self.mask = nn.Conv2d(192, (STRIDE // MASK_STRIDE) ** 2, 1)
        along = torch.arange(STRIDE / 2, side_px, STRIDE) - side_px / 2
        self.cells = nn.Buffer(torch.cartesian_prod(along, along).T[[1, 0, 1, 0]], persistent=False)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        at8 = self.down8(self.down4(x))
        at8 = self.up8(at8 + functional.interpolate(self.down16(at8), scale_factor=2.0))
        kinds, sides, fit, say = self.votes(at8).float().flatten(2).split([*VOTES, self._says], dim=1)
        weights = say.softmax(dim=2)
        kinds, fit = ((votes * weights[:, :1]).sum(dim=2) for votes in (kinds, fit))
        box = ((sides * BOX_UNIT_PX + self.cells) * weights[:, -4:]).sum(dim=2)
        if self.training:
            return kinds, box, fit[:, 0], functional.pixel_shuffle(self.mask(at8), STRIDE // MASK_STRIDE)[:, 0]
        return kinds.softmax(dim=1)[:, 1:] * fit.sigmoid().sqrt(), box


def _overlap(boxes: Tensor, others: Tensor) -> Tensor:
    shared = torch.minimum(boxes[:, 2:], others[:, 2:]) - torch.maximum(boxes[:, :2], others[:, :2])
    shared, ours, theirs = (
        sides.clamp(min=0).prod(dim=1) for sides in (shared, boxes[:, 2:] - boxes[:, :2], others[:, 2:] - others[:, :2])
    )
    return shared / (ours + theirs - shared + 1e-6)


class _Lesson:
    """An example is a window, with its object as the only label, or with none."""

    def inputs(self, example: Example) -> Floats:
        inputs = np.empty((CHANNELS["relief"], *example.depth_mm.shape), np.float32)
        close_up(example.depth_mm, example.intrinsics.fx, inputs)
        return inputs

    def encode(self, example: Example) -> tuple[Floats, ...]:
        side_px = len(example.depth_mm)
        wanted, mask = np.zeros(5, np.float32), np.full((side_px // MASK_STRIDE,) * 2, -1, np.float32)
        for label in example.labels:
            wanted[:] = CLASSES.index(label.label), *(side - (side_px - 1) / 2 for side in label.box)
            if example.owners is not None:
                mask[:] = example.owners[::MASK_STRIDE, ::MASK_STRIDE] == 0
        return self.inputs(example), wanted, mask

    def loss(self, outputs: tuple[Tensor, ...], wanted: list[Tensor]) -> dict[str, Tensor]:
        kinds, boxes, fits, masks = outputs
        true_kinds, true_boxes, true_masks = wanted[0][:, 0].long(), wanted[0][:, 1:], wanted[1]
        shown = (true_kinds != NOTHING).float()
        extents = (true_boxes[:, 2:] - true_boxes[:, :2]).repeat(1, 2) + 3
        true_fits = ((_overlap(boxes.detach(), true_boxes) - 0.3) / 0.4).clamp(0, 1)
        return {
            "classes": functional.cross_entropy(kinds, true_kinds),
            "boxes": 6 * torch.mean((boxes - true_boxes).abs() / extents * shown[:, None]),
            "fits": 0.6 * functional.binary_cross_entropy_with_logits(fits, true_fits, shown),
            "masks": 8 * functional.binary_cross_entropy_with_logits(masks, true_masks, (true_masks >= 0).float()),
        }


LESSON = _Lesson()
