"""compact's magnifier: it says whether the middle of a finely detailed window holds a head."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_daemon.classes import PERSON
from edge_daemon.frames import Floats
from edge_daemon.inference.close_ups import EVEN_ODDS, LOG_ODDS_PER_SCORE
from edge_daemon.inference.magnifier import EARLIER_SAY, INPUT_SHAPE
from edge_daemon.inference.preprocess import relief
from edge_daemon.training.labels import Example
from edge_daemon.training.networks import compact

MIDDLE_CELLS = slice(4, 8)


class HeadJudge(nn.Module):
    """Starts as the first network, which already knows heads. Each middle cell votes, with a say of its own."""

    def __init__(self, start: compact.Compact) -> None:
        super().__init__()
        self.trunk = deepcopy(start)
        del self.trunk.heat, self.trunk.geometry, self.trunk.masks
        assert start.heat.bias is not None
        weight, bias = (part.data[4 * PERSON : 4 * PERSON + 4] for part in (start.heat.weight, start.heat.bias))
        self.heat, self.votes = nn.Conv2d(weight.shape[1], 4, 1), nn.Conv2d(weight.shape[1], 2, 1)
        self.heat.load_state_dict({"weight": weight, "bias": bias})

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        at8 = self.trunk.features(x)
        evidence, say = self.votes(at8)[..., MIDDLE_CELLS, MIDDLE_CELLS].float().flatten(2).unbind(1)
        log_odds = (evidence * say.softmax(dim=1)).sum(dim=1)
        return (log_odds, functional.pixel_shuffle(self.heat(at8), 2)) if self.training else (log_odds,)


class _Lesson:
    """An example is a window. Any head but the one that was suspected is marked difficult."""

    def encode(self, example: Example) -> tuple[Floats, ...]:
        relief(example.depth_mm, example.intrinsics, inputs := np.empty(INPUT_SHAPE, np.float32))
        heat, heat_weight, *_ = compact.targets(example)
        costs = [label.cost_of_missing(example.overhead) for label in example.labels if not label.difficult]
        head = np.array([example.head_score, len(costs), max(costs, default=1)], np.float32)
        return inputs, head, heat[[PERSON]], heat_weight[[PERSON]]

    def loss(self, outputs: tuple[Tensor, ...], wanted: list[Tensor]) -> dict[str, Tensor]:
        (evidence, heat), (scores, real, costs) = outputs, wanted[0].unbind(1)
        log_odds = evidence + EARLIER_SAY * LOG_ODDS_PER_SCORE * (scores - EVEN_ODDS)
        return {
            "heads": functional.binary_cross_entropy_with_logits(log_odds, real, costs),
            "heat": 1.5 * torch.sum(compact.focal_loss(heat, *wanted[1:])),  # only helps it to learn
        }


LESSON = _Lesson()
