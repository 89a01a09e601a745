"""How each model is trained: its starting weights and its stages."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import ceil
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import SGD, Adam, AdamW, Optimizer

from edge_daemon.frames import KINECT2_SIZE
from edge_daemon.training import close_ups, magnified, portraits, pruning, selection
from edge_daemon.training.augmentation import patch
from edge_daemon.training.labels import Example
from edge_daemon.training.loop import Stage
from edge_daemon.training.muon import Muon
from edge_daemon.training.networks import close_up, compact, imagenet, magnifier, odds, pd3net, portrait
from edge_daemon.training.networks.family import Family
from edge_daemon.training.simulated import doorway_example, hard_example, ragged_example, training_example
from edge_daemon.training.simulator.geometry import Rng, chance, pick
from edge_daemon.training.stream import augmented

Draw = Callable[[Rng], Example]
Special = Callable[[Rng, tuple[int, int]], Example]

MUON_RATE, MUON_DECAY = 7e-3, 0.04
SPECIAL_SHARES: dict[Special, float] = {hard_example: 0.28, doorway_example: 0.15, ragged_example: 0.2}
CLOSE_UP_RATE, CLOSE_UPS_PER_FRAME = 5e-3, 8
CLOSE_UP_USES = 3  # of each window. With many more, the network learns them by heart
MAGNIFIER_RATE, MAGNIFIED_PER_FRAME, MAGNIFIED_USES = 3e-3, 3, 4
MAGNIFIER_STEPS = 0.125  # for each step of the first network, which it starts from
PORTRAIT_RATE, PORTRAITS_PER_FRAME, PORTRAIT_USES = 3e-3, 8, 4
ADAPTING_CLOSE_UP_STEPS = 0.25  # for each step of the first network
EASY_SHARE = 0.12  # of the curriculum's steps
PRUNING_SAMPLES = 12
FROZEN_ODDS_LAYERS = 4

SCENES: dict[str, Draw] = {  # by decoder
    "heatmap": partial(training_example, size=compact.INPUT_SIZE),
    "ssd": partial(training_example, size=KINECT2_SIZE, ceiling_share=1),
    "likelihood": partial(training_example, size=pd3net.INPUT_SIZE, ceiling_share=0.2),
}
# Close-ups see more detail than the first network takes in, so thresholds are chosen on larger frames.
VALIDATION_SCENES: dict[str, Draw] = SCENES | {"heatmap": partial(training_example, size=(384, 288))}


@dataclass(frozen=True)
class Budget:
    steps: int
    batch_size: int
    as_paper: bool = False  # the paper's optimiser, which suits a GPU's budget, in place of one that suits a CPU's
    replays: int = 1

    def uses(self, without_replays: int) -> int:
        """How many variants of a drawn example are made. Beside a GPU, the CPUs' time is better spent on drawing."""
        return without_replays if self.replays == 1 else without_replays // 2


def _muon(network: nn.Module, rate: float = MUON_RATE) -> list[Optimizer]:
    hidden = [layer.weight for layer in network.modules() if isinstance(layer, nn.Conv2d) and layer.bias is None]
    rest = [parameter for parameter in network.parameters() if all(parameter is not weight for weight in hidden)]
    return [Muon(hidden, rate, MUON_DECAY), AdamW(rest, rate, betas=(0.9, 0.98), weight_decay=0)]


def adam(network: nn.Module, rate: float) -> list[Optimizer]:
    return [Adam(network.parameters(), rate, betas=(0.9, 0.98), fused=True)]


def sgd(network: nn.Module, rate: float) -> list[Optimizer]:
    return [SGD(network.parameters(), rate, momentum=0.9, weight_decay=5e-4)]


def _odds_adam(network: nn.Module, rate: float) -> list[Optimizer]:
    """The first two blocks find edges well enough as they are, and leaving them saves a fifth of the time."""
    assert isinstance(network, odds.Odds)
    for layer in network.trunk[:FROZEN_ODDS_LAYERS]:
        layer.requires_grad_(False)
    return adam(network, rate)


def _mixed(rng: Rng, draw: Draw) -> Example:
    special = chance(rng, sum(SPECIAL_SHARES.values()))
    return pick(rng, SPECIAL_SHARES)(rng, compact.INPUT_SIZE) if special else draw(rng)


def compact_stages(draw: Draw, budget: Budget) -> list[Stage[Example]]:
    mixed = partial(_mixed, draw=draw)
    return [Stage("compact", compact.FAMILY, mixed, augmented, _muon, budget.steps, budget.batch_size, budget.uses(8))]


def close_up_stages(
    network: close_up.CloseUp, draw: Draw, budget: Budget, adapting: bool = False
) -> list[Stage[Example]]:
    optimisers = partial(adam, rate=1e-4) if adapting else partial(_muon, rate=CLOSE_UP_RATE)
    steps = ceil(budget.steps * ADAPTING_CLOSE_UP_STEPS) if adapting else budget.steps
    batch_size, uses = CLOSE_UPS_PER_FRAME * budget.batch_size, budget.uses(CLOSE_UP_USES)
    varied = partial(close_ups.varied, side_px=network.input_shape[-1])
    return [Stage("close-ups", close_up.LESSON, draw, varied, optimisers, steps, batch_size, uses)]


def magnifier_stages(draw: Draw, budget: Budget) -> list[Stage[Example]]:
    steps, batch_size = ceil(budget.steps * MAGNIFIER_STEPS), MAGNIFIED_PER_FRAME * budget.batch_size
    optimisers, uses = partial(_muon, rate=MAGNIFIER_RATE), budget.uses(MAGNIFIED_USES)
    return [Stage("magnifier", magnifier.LESSON, draw, magnified.varied, optimisers, steps, batch_size, uses)]


def portrait_stages(budget: Budget) -> list[Stage[portraits.Sitting]]:
    draw, optimisers = portraits.SittingSource(), partial(_muon, rate=PORTRAIT_RATE)
    batch_size, uses = PORTRAITS_PER_FRAME * budget.batch_size, budget.uses(PORTRAIT_USES)
    return [Stage("portraits", portrait.LESSON, draw, portraits.as_tracked, optimisers, budget.steps, batch_size, uses)]


def pd3net_stages(draw: Draw, budget: Budget) -> list[Stage[Example]]:
    optimisers = partial(adam, rate=1e-3) if budget.as_paper else _muon
    return [Stage("pd3net", pd3net.FAMILY, draw, augmented, optimisers, budget.steps, budget.batch_size, uses=3)]


def _patch_of(rng: Rng, draw: Draw, people: bool) -> Example:
    example = patch(rng, draw(rng))
    hidden = [replace(label, difficult=True) if label.label == "person" else label for label in example.labels]
    return example if people else replace(example, labels=hidden)


def odds_stages(draw: Draw, budget: Budget, curriculum: bool = True) -> list[Stage[Example]]:
    """Algorithm 1: every class but people, and then all of them at a lower rate."""
    optimisers, rates = (sgd, (5e-4, 2.5e-4)) if budget.as_paper else (_odds_adam, (4e-4, 3e-4))
    easy_steps = round(EASY_SHARE * budget.steps) * curriculum
    plan = zip(("objects", "everything"), (False, True), rates, (easy_steps, budget.steps - easy_steps), strict=True)
    return [
        Stage(
            name,
            odds.FAMILY,
            partial(_patch_of, draw=draw, people=people),
            augmented,
            partial(optimisers, rate=rate),
            steps,
            budget.batch_size,
        )
        for name, people, rate, steps in plan
        if steps
    ]


def adapting_stages(family: Family, draw: Draw, budget: Budget) -> list[Stage[Example]]:
    """Fine-tuning. PD3net changes to SGD with momentum for it, as in its paper."""
    if family is odds.FAMILY:
        return odds_stages(draw, budget, curriculum=False)
    optimisers = partial(sgd, rate=2e-4) if family is pd3net.FAMILY else partial(adam, rate=1e-4)
    return [Stage("adapting", family, draw, augmented, optimisers, budget.steps, budget.batch_size, uses=3)]


def _samples(draw: Draw, rng: Rng) -> Tensor:
    return torch.from_numpy(np.stack([odds.FAMILY.inputs(draw(rng)) for _ in range(PRUNING_SAMPLES)]))


def narrowed(wide: odds.Odds, width: str, method: str, draw: Draw, seed: int) -> odds.Odds:
    rng = np.random.default_rng(seed)
    return pruning.pruned(wide, odds.FILTERS[width], selection.METHODS[method], _samples(draw, rng), rng)


def odds_from_imagenet(width: str, weights: Path | None, draw: Draw, seed: int) -> odds.Odds:
    """A narrow network starts from VGG-16's representative filters."""
    network = imagenet.pretrained(weights)
    if width != "none":
        network = narrowed(network, width, "representative", draw, seed)
    imagenet.level(network, _samples(draw, np.random.default_rng(seed)))
    return network
