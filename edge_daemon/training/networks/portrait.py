"""compact's fourth network: it says what the walker in a portrait carries."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_daemon.classes import CARRIED, CLASSES
from edge_daemon.frames import Floats
from edge_daemon.inference.portraits import INPUT_SHAPE, SIDE_PX
from edge_daemon.training.networks.close_up import CloseUp
from edge_daemon.training.networks.layers import layer
from edge_daemon.training.portraits import Sitting

MASK_STRIDE = 4
IN_HAND = CARRIED[1:]
VOTES = (1, 1 + len(IN_HAND))  # for a backpack, and for empty hands or one class in them
# Per carried class, the log odds at which a portrait adds nothing to the votes of objects. Fitted on passages.
NEUTRAL = (-1.0, -1.5, -1.1, -1.4, -2.0, -1.3, -1.4)


class Loads(nn.Module):
    """Starts as a close-up network, which already knows the objects. Every cell votes, with a say of its own."""

    def __init__(self, start: CloseUp) -> None:
        super().__init__()
        start = deepcopy(start)
        self.down4, self.down8, self.down16 = start.down4, start.down8, start.down16[:-1]
        stem = self.down4.get_submodule("0.0")
        assert isinstance(stem, nn.Conv2d)
        stem.weight = nn.Parameter(functional.pad(stem.weight.data, (0, 0, 0, 0, 0, INPUT_SHAPE[0] - stem.in_channels)))
        stem.in_channels = INPUT_SHAPE[0]
        self.top = layer(96, 192, 1)
        self.votes = nn.Conv2d(192, sum(VOTES) + len(VOTES), 1)
        self.context = nn.Sequential(start.down16[-1], nn.Upsample(scale_factor=2.0))
        self.mask = nn.Sequential(layer(80, 96, 1), nn.Conv2d(96, 4 * len(CLASSES), 1), nn.PixelShuffle(2))
        self.neutral = nn.Buffer(torch.tensor(NEUTRAL), persistent=False)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        at8 = self.down8(self.down4(x))
        at16 = self.down16(at8)
        *votes, says = self.votes(self.top(at16)).float().flatten(2).split([*VOTES, len(VOTES)], dim=1)
        weights = says.softmax(dim=2)
        back, hands = ((cells * weights[:, n : n + 1]).sum(dim=2) for n, cells in enumerate(votes))
        if self.training:
            return back, hands, self.mask(at8 + self.context(at16))
        return (torch.cat([back, hands[:, 1:] - hands[:, :1]], dim=1) - self.neutral,)


class _Lesson:
    def encode(self, sitting: Sitting) -> tuple[Floats, ...]:
        inputs, portrait, cells = np.empty(INPUT_SHAPE, np.float32), sitting.portrait, SIDE_PX // MASK_STRIDE
        portrait.fill(sitting.depth_mm, inputs)
        mask = portrait.cut(sitting.loads).reshape(cells, MASK_STRIDE, SIDE_PX).max(axis=1)
        mask = mask.reshape(cells, cells, MASK_STRIDE).max(axis=2)
        in_hand = sum(number for number, name in enumerate(IN_HAND, 1) if name in sitting.carrying)
        return inputs, np.array(["backpack" in sitting.carrying, in_hand], np.float32), mask.astype(np.float32)

    def loss(self, outputs: tuple[Tensor, ...], wanted: list[Tensor]) -> dict[str, Tensor]:
        (back, hands, masks), (carried, true_masks) = outputs, wanted
        return {
            "backpacks": functional.binary_cross_entropy_with_logits(back[:, 0], carried[:, 0]),
            "hands": functional.cross_entropy(hands, carried[:, 1].long()),
            "masks": 15 * functional.cross_entropy(masks, true_masks.long()),
        }


LESSON = _Lesson()
