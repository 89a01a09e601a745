"""The building blocks of compact's networks."""

from torch import Tensor, nn
from torch.nn import functional


def layer(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, relu: bool = True) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel - stride + 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), *[nn.ReLU(inplace=True)] * relu)


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(layer(width, width), layer(width, width, relu=False))

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x + self.branch(x))
