"""What training needs to know about one kind of network."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
from torch import Tensor

from edge_daemon.frames import Floats
from edge_daemon.inference.description import Description
from edge_daemon.inference.preprocess import PREPROCESSORS
from edge_daemon.training.labels import Example

Loss = Callable[[tuple[Tensor, ...], list[Tensor]], dict[str, Tensor]]
Drawn_contra = TypeVar("Drawn_contra", contravariant=True)


class Lesson(Protocol[Drawn_contra]):
    def encode(self, example: Drawn_contra, /) -> tuple[Floats, ...]:
        """The network's input, followed by what `loss` wants."""

    @property
    def loss(self) -> Loss: ...


@dataclass(frozen=True)
class Family:
    description: Description
    targets: Callable[[Example], tuple[Floats, ...]]
    loss: Loss

    def inputs(self, example: Example) -> Floats:
        inputs = np.empty(self.description.input_shape, np.float32)
        PREPROCESSORS[self.description.preprocessing](example.depth_mm, example.intrinsics, inputs)
        return inputs

    def encode(self, example: Example) -> tuple[Floats, ...]:
        return self.inputs(example), *self.targets(example)
