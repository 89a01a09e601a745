"""A training run from start to finish: what it starts from, what it learns from, and the files it leaves."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from edge_daemon.errors import UserError
from edge_daemon.training import export, loop, recipes
from edge_daemon.training.close_ups import CloseUpSource
from edge_daemon.training.datasets.entries import Entry
from edge_daemon.training.finishing import Extras, finish, running
from edge_daemon.training.labels import Example
from edge_daemon.training.magnified import MagnifiedSource
from edge_daemon.training.networks import compact, odds, pd3net
from edge_daemon.training.networks.close_up import CloseUp
from edge_daemon.training.networks.family import Family
from edge_daemon.training.networks.magnifier import HeadJudge
from edge_daemon.training.networks.portrait import Loads
from edge_daemon.training.recipes import Budget, Draw
from edge_daemon.training.restore import restored, restored_close_up, restored_magnifier
from edge_daemon.training.simulated import detailed_example
from edge_daemon.training.sites import Mixture, prepared

MAX_SITE_VALIDATION_FRAMES = 1000


@dataclass(frozen=True)
class Run:
    folder: Path
    budget: Budget
    entries: list[Entry]
    simulated_share: float
    validation_frames: int
    seed: int
    workers: int

    def _mixed(self, scenes: Draw, load: Callable[[Entry], Example]) -> Draw:
        return Mixture(self.entries, load, scenes, self.simulated_share) if self.entries else scenes

    def _draw(self, family: Family) -> Draw:
        return self._mixed(recipes.SCENES[family.description.decoder], partial(prepared, family=family))

    def _validation(self, family: Family) -> Iterator[Example]:
        rng = np.random.default_rng((self.seed, 0, 0, 0, 1))
        for number in rng.permutation(len(self.entries))[:MAX_SITE_VALIDATION_FRAMES]:
            yield self.entries[number].load()  # as labelled: a head guessed wrongly would make a true find false
        for _ in range(self.validation_frames):
            yield recipes.VALIDATION_SCENES[family.description.decoder](rng)

    def _start(self, **recipe: Any) -> None:
        """Refuses a folder whose checkpoints come from another recipe, since they would be taken up as they are."""
        torch.manual_seed(self.seed)
        self.folder.mkdir(parents=True, exist_ok=True)
        data = sorted({str(entry.picture.parent.resolve()) for entry in self.entries})
        recipe |= {"data": data, "frames": len(self.entries), "paper": self.budget.as_paper, "seed": self.seed}
        path, text = self.folder / "recipe.json", json.dumps(recipe)
        if any(self.folder.glob("*.pt")) and path.exists() and path.read_text() != text:
            raise UserError(f"{self.folder} holds another run, {path.read_text()}. Choose another --output")
        if loop.is_leader():
            path.write_text(text)

    def _train(self, network: nn.Module, stages: Sequence[loop.Stage[Any]]) -> None:
        loop.train(network, stages, self.folder, self.seed, self.workers, self.budget.replays)

    def _train_close_ups(self, close_up: CloseUp, first: nn.Module, adapting: bool) -> None:
        with running(export.to_onnx(first, compact.FAMILY.description)) as detector:
            draw = CloseUpSource(self._mixed(detailed_example, Entry.load), detector)
            self._train(close_up, recipes.close_up_stages(close_up, draw, self.budget, adapting))

    def _train_magnifier(self, judge: HeadJudge, first: nn.Module, close_up: CloseUp) -> None:
        scenes = self._mixed(detailed_example, partial(prepared, family=compact.FAMILY, shrunk=False))
        with running(Extras(close_up).in_float(export.to_onnx(first, compact.FAMILY.description))) as detector:
            self._train(judge, recipes.magnifier_stages(MagnifiedSource(scenes, detector), self.budget))

    def _finish(self, network: nn.Module, family: Family, name: str, extras: Extras | None = None) -> Path:
        path = self.folder / f"{name}.onnx"
        if loop.is_leader():
            finish(network, family, lambda: self._validation(family), path, extras or Extras())
        return path

    def compact(self) -> Path:
        self._start(model="compact")
        network, close_up = compact.Compact(), CloseUp()
        self._train(network, recipes.compact_stages(self._draw(compact.FAMILY), self.budget))
        self._train_close_ups(close_up, network, adapting=False)
        self._train_magnifier(judge := HeadJudge(network), network, close_up)
        self._train(loads := Loads(close_up), recipes.portrait_stages(self.budget))
        return self._finish(network, compact.FAMILY, "compact", Extras(close_up, judge, loads))

    def pd3net(self, width: float) -> Path:
        self._start(model="pd3net", width=width)
        self._train(network := pd3net.Pd3net(width), recipes.pd3net_stages(self._draw(pd3net.FAMILY), self.budget))
        return self._finish(network, pd3net.FAMILY, "pd3net")

    def odds(self, width: str, imagenet: Path | None, curriculum: bool) -> Path:
        self._start(model=f"odds_{width}", curriculum=curriculum)
        draw = self._draw(odds.FAMILY)
        network = recipes.odds_from_imagenet(width, imagenet, draw, self.seed)
        self._train(network, recipes.odds_stages(draw, self.budget, curriculum))
        return self._finish(network, odds.FAMILY, f"odds_{width}")

    def pruned(self, engine: str, width: str, method: str, curriculum: bool) -> Path:
        wide, family = restored(engine)
        if not isinstance(wide, odds.Odds):
            raise UserError(f"{engine} is not an ODDS network, and only those can be pruned")
        if wide.trunk[0].out_channels <= odds.FILTERS[width][0]:
            raise UserError(f"{engine} is already as narrow as --to {width}")
        self._start(pruned=engine, to=width, method=method, curriculum=curriculum)
        draw = self._draw(family)
        network = recipes.narrowed(wide, width, method, draw, self.seed)
        self._train(network, recipes.odds_stages(draw, self.budget, curriculum))
        return self._finish(network, family, f"odds_{width}")

    def adapted(self, engine: str) -> Path:
        network, family = restored(engine)
        self._start(adapted=engine)
        self._train(network, recipes.adapting_stages(family, self._draw(family), self.budget))
        if close_up := restored_close_up(engine):
            self._train_close_ups(close_up, network, adapting=True)
        # The magnifier stays as it is: a site's few heads move its odds at random, and teach it nothing.
        # Portraits cannot learn from a site's labels, and would outvote what those taught, so they are left out.
        return self._finish(network, family, Path(engine).stem.lower(), Extras(close_up, restored_magnifier(engine)))
