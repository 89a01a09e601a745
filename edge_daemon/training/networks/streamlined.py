"""compact's arithmetic, rearranged for ONNX Runtime's INT8 kernels, which keep channels last."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from edge_daemon.training.networks.compact import GEOMETRY_UNIT_PX, Compact


class _RowsOfPatches(nn.Module):
    """The first convolution, with each patch's rows folded into channels: five are too few for the fast kernel."""

    def __init__(self, stem: nn.Conv2d) -> None:
        super().__init__()
        self._side = side = stem.stride[0]
        self.convolution = nn.Conv2d(stem.in_channels * side, stem.out_channels, (side, 1), (side, 1))
        self.convolution.weight.data = stem.weight.data.transpose(2, 3).flatten(1, 2)[..., None].contiguous()
        self.convolution.bias = stem.bias

    def forward(self, x: Tensor) -> Tensor:
        _, channels, height, width = map(int, x.shape)
        rows = x.reshape(channels, -1, self._side).transpose(0, 1).reshape(1, height, width // self._side, -1)
        return self.convolution(rows.permute(0, 3, 1, 2))  # type: ignore[no-any-return]


class _Doubling(nn.Module):
    """Copying whole cells is several times faster than resizing."""

    def forward(self, x: Tensor) -> Tensor:
        _, channels, rows, columns = map(int, x.shape)
        sources = np.arange(rows * columns).reshape(1, rows, columns).repeat(2, axis=1).repeat(2, axis=2)
        return x.permute(0, 2, 3, 1).reshape(-1, channels)[torch.tensor(sources)].permute(0, 3, 1, 2)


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


class Streamlined(nn.Module):
    def __init__(self, network: Compact) -> None:
        super().__init__()
        self.network = deepcopy(network)
        stem = self.network.get_submodule("down8.0.0")
        assert isinstance(stem, nn.Conv2d)
        self.network.set_submodule("down8.0.0", _RowsOfPatches(stem))
        self.network.set_submodule("doubled", _Doubling())
        self.heat, self.geometry = _Unfolding(network.heat), _Unfolding(network.geometry, GEOMETRY_UNIT_PX)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        cells = self.network.features(x).permute(0, 2, 3, 1)
        return self.heat(cells).sigmoid(), self.geometry(cells)
