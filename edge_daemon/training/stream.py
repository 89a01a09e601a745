"""An endless stream of training batches."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from math import ceil
from typing import Generic, TypeVar

import cv2
import numpy as np
import torch
from torch import Tensor, from_numpy
from torch.utils.data import IterableDataset, get_worker_info

from edge_daemon.frames import Floats
from edge_daemon.training.labels import Example
from edge_daemon.training.simulator.geometry import Rng, chance

POOL_BATCHES = 100
Drawn = TypeVar("Drawn")


def augmented(rng: Rng, example: Example) -> Example:
    example = example.flipped(chance(rng, 0.5), example.overhead and chance(rng, 0.5))
    # A recording without camera.json has a guessed focal length.
    lens, misjudged = example.intrinsics, rng.lognormal(0, 0.07)
    depth_mm = np.minimum(example.depth_mm * np.float32(rng.uniform(0.95, 1.05)), 65_534).astype(np.uint16)
    return replace(example, depth_mm=depth_mm, intrinsics=replace(lens, fx=lens.fx * misjudged, fy=lens.fy * misjudged))


@dataclass
class Batches(IterableDataset[list[Tensor]], Generic[Drawn]):
    """A small network learns from a frame faster than it is drawn, so each has several `uses` from a rolling pool."""

    draw: Callable[[Rng], Drawn]
    vary: Callable[[Rng, Drawn], Drawn]
    encode: Callable[[Drawn], tuple[Floats, ...]]
    batch_size: int
    uses: int
    first_batches: int  # drawn for the pool before any is given
    seed: tuple[int, ...]
    dtype: torch.dtype

    def __iter__(self) -> Iterator[list[Tensor]]:
        worker = get_worker_info()
        rng = np.random.default_rng((*self.seed, worker.id if worker else 0))
        first = (self.draw(rng) for _ in range(self.first_batches * self.batch_size))
        pool = deque(first, POOL_BATCHES * self.batch_size)
        while True:
            # The same work for every batch, so that processes under torchrun do not wait for each other.
            chosen = [self.draw(rng) for _ in range(ceil(self.batch_size / self.uses))]
            pool.extend(chosen * (self.uses > 1))
            chosen += [pool[rng.integers(len(pool))] for _ in range(self.batch_size - len(chosen))]
            rows = [self.encode(self.vary(rng, example)) for example in chosen]
            inputs, *targets = zip(*rows, strict=True)
            # Channels last, as convolutions want them. OpenCV interleaves them ten times faster than torch.
            pixels = np.stack([np.atleast_3d(cv2.merge(list(planes))) for planes in inputs])
            columns = from_numpy(pixels).permute(0, 3, 1, 2), *(from_numpy(np.stack(column)) for column in targets)
            yield [column.to(self.dtype) for column in columns]
