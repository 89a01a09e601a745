"""compact's arithmetic, rearranged for ONNX Runtime's INT8 kernels, which keep channels last."""

from copy import deepcopy
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from edge_daemon.training.networks.close_up import CloseUp
from edge_daemon.training.networks.compact import GEOMETRY_UNIT_PX, Compact
from edge_daemon.training.networks.portrait import Loads

RUN_PX = 4
_Network = TypeVar("_Network", Compact, CloseUp, Loads)


class _RunsOfPixels(nn.Module):
    """The first convolution, with short runs of each row folded into channels: five are too few for the fast kernel."""

    def __init__(self, stem: nn.Conv2d) -> None:
        super().__init__()
        assert stem.bias is not None
        self._side = side = stem.stride[0]
        self._channels = stem.out_channels
        patches = RUN_PX // side  # in a run. Each has its own copy of the filters, which are zero over the others
        weight = torch.einsum("pq,oiyx->poiqxy", torch.eye(patches), stem.weight.data).flatten(2, 4).flatten(0, 1)
        self.convolution = nn.Conv2d(weight.shape[1], len(weight), (side, 1), (side, 1))
        self.convolution.weight.data = weight[..., None].contiguous()
        self.convolution.bias = nn.Parameter(stem.bias.data.repeat(patches))

    def forward(self, x: Tensor) -> Tensor:
        _, channels, height, width = map(int, x.shape)
        runs = x.reshape(-1, channels, height * width // RUN_PX, RUN_PX).transpose(1, 2)
        runs = runs.reshape(-1, height, width // RUN_PX, channels * RUN_PX).permute(0, 3, 1, 2)
        cells: Tensor = self.convolution(runs).relu().permute(0, 2, 3, 1)
        return cells.reshape(-1, height // self._side, width // self._side, self._channels).permute(0, 3, 1, 2)


class _Doubling(nn.Module):
    """Copying whole cells is several times faster than resizing."""

    def forward(self, x: Tensor) -> Tensor:
        _, channels, rows, columns = map(int, x.shape)
        sources = np.arange(rows * columns).reshape(rows, columns).repeat(2, axis=0).repeat(2, axis=1)
        return x.permute(0, 2, 3, 1).reshape(-1, rows * columns, channels)[:, torch.tensor(sources)].permute(0, 3, 1, 2)


class _Product(nn.Module):
    """A last 1 x 1 convolution as a matrix product, which can take bytes and still give floats."""

    def __init__(self, head: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.bias = nn.Buffer(head.weight.data.flatten(1)), head.bias

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x.permute(0, 2, 3, 1), self.weight, self.bias).permute(0, 3, 1, 2)


class _Unfolding(nn.Module):
    """A 1 x 1 convolution and a pixel shuffle, as a matrix product, a reordering and one cheap transposition."""

    def __init__(self, head: nn.Conv2d, gain: float = 1) -> None:
        super().__init__()
        assert head.bias is not None
        order = torch.arange(head.out_channels).reshape(-1, 4).T.flatten()
        self.weight, self.bias = (nn.Buffer(gain * part.data[order]) for part in (head.weight.flatten(1), head.bias))

    def forward(self, cells: Tensor) -> Tensor:
        _, rows, columns, _ = map(int, cells.shape)
        order = torch.tensor(np.arange(rows * columns * 2).reshape(rows, columns, 2).swapaxes(1, 2).ravel())
        pixels = functional.linear(cells, self.weight, self.bias).reshape(rows * columns * 2, -1)[order]
        return pixels.reshape(4 * rows * columns, -1).T.reshape(1, -1, 2 * rows, 2 * columns)


def _rearranged(network: _Network, stem: str) -> _Network:
    network = deepcopy(network).eval()
    convolution, norm, _ = network.get_submodule(stem).children()
    assert isinstance(convolution, nn.Conv2d)
    if isinstance(norm, nn.BatchNorm2d):  # a restored network has none
        convolution = fuse_conv_bn_eval(convolution, norm)
    network.set_submodule(stem, _RunsOfPixels(convolution))
    network.set_submodule("doubled", _Doubling())
    return network


class Streamlined(nn.Module):
    def __init__(self, network: Compact) -> None:
        super().__init__()
        self.network = _rearranged(network, "down8.0")
        self.heat, self.geometry = _Unfolding(network.heat), _Unfolding(network.geometry, GEOMETRY_UNIT_PX)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        cells = self.network.features(x).permute(0, 2, 3, 1)
        return self.heat(cells).sigmoid(), self.geometry(cells)


def streamlined_close_up(network: CloseUp) -> CloseUp:
    network = _rearranged(network, "down4.0")
    for name, head in (("votes", network.votes), ("heads", network.heads)):
        if head:
            network.set_submodule(name, _Product(head))
    return network


def streamlined_portrait(network: Loads) -> Loads:
    network = _rearranged(network, "down4.0")
    network.set_submodule("votes", _Product(network.votes))
    return network
