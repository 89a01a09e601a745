"""compact's arithmetic, rearranged for ONNX Runtime's INT8 kernels, which keep channels last."""

from copy import deepcopy
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from edge_daemon.training.networks.close_up import CloseUp
from edge_daemon.training.networks.compact import GEOMETRY_UNIT_PX, Compact
from edge_daemon.training.networks.magnifier import HeadJudge
from edge_daemon.training.networks.portrait import Loads

RUN_PX = 4
_Network = TypeVar("_Network", Compact, CloseUp, Loads)


class _Reshape(torch.autograd.Function):
    """ONNX's own, in which 0 keeps a dimension. Arithmetic on sizes would hide the layout from ONNX Runtime."""

    @staticmethod
    def forward(_: Any, x: Tensor, shape: tuple[int, ...]) -> Tensor:
        return x.reshape([size or x.shape[axis] for axis, size in enumerate(shape)])

    @staticmethod
    def symbolic(graph: Any, x: Any, shape: tuple[int, ...]) -> Any:
        reshaped = graph.op("Reshape", x, graph.op("Constant", value_t=torch.tensor(shape)))
        return reshaped.setType(x.type().with_sizes([size if size > 0 else None for size in shape]))


def _reshaped(x: Tensor, *shape: int) -> Tensor:
    return _Reshape.apply(x, shape)  # type: ignore[no-any-return]


class _RunsOfPixels(nn.Module):
    """The first convolution, with short runs of each row folded into channels: five are too few for the fast kernel."""

    def __init__(self, stem: nn.Conv2d) -> None:
        super().__init__()
        assert stem.bias is not None
        side, self._channels = stem.stride[0], stem.out_channels
        patches = RUN_PX // side  # in a run. Each has its own copy of the filters, which are zero over the others
        weight = torch.einsum("pq,oiyx->poiqxy", torch.eye(patches), stem.weight.data).flatten(2, 4).flatten(0, 1)
        self.convolution = nn.Conv2d(weight.shape[1], len(weight), (side, 1), (side, 1))
        self.convolution.weight.data = weight[..., None].contiguous()
        self.convolution.bias = nn.Parameter(stem.bias.data.repeat(patches))

    def forward(self, x: Tensor) -> Tensor:
        runs = _reshaped(x, 0, 0, 0, -1, RUN_PX).permute(0, 2, 3, 1, 4)
        runs = _reshaped(runs, 0, 0, 0, -1).permute(0, 3, 1, 2)
        cells = self.convolution(runs).relu().permute(0, 2, 3, 1)
        return _reshaped(cells, 0, 0, -1, self._channels).permute(0, 3, 1, 2)


class _Doubling(nn.Module):
    """Copying whole cells is several times faster than resizing."""

    def forward(self, x: Tensor) -> Tensor:
        cells = x.permute(0, 2, 3, 1)
        row = _reshaped(torch.cat([cells, cells], 3), 0, 0, 1, -1, int(x.shape[1]))
        return _reshaped(torch.cat([row, row], 2), 0, 1, -1, 0, 0).squeeze(1).permute(0, 3, 1, 2)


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
        channels = int(self.bias.shape[0]) // 4
        pairs = _reshaped(functional.linear(cells, self.weight, self.bias), 0, 0, 0, 2, -1).transpose(2, 3)
        rows = _reshaped(pairs, 1, 1, -1, 0, 0).squeeze(1)
        return _reshaped(rows, 0, 0, -1, channels).permute(0, 3, 1, 2)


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


def streamlined_magnifier(network: HeadJudge) -> HeadJudge:
    network = deepcopy(network)
    network.trunk = _rearranged(network.trunk, "down8.0")
    network.set_submodule("votes", _Product(network.votes))
    return network


def streamlined_portrait(network: Loads) -> Loads:
    network = _rearranged(network, "down4.0")
    network.set_submodule("votes", _Product(network.votes))
    return network
