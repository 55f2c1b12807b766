"""The hourglass whose shape is the prior."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

SKIP_FILTERS = 4


@dataclass(frozen=True, slots=True)
class Shape:
    """The defaults are the paper's Table 1."""

    levels: int = 5
    filters: int = 128

    @property
    def multiple(self) -> int:
        return 1 << self.levels


class _Reflect(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        # Autocast would pad in float32, which takes a third of a step's time on a CPU.
        with torch.autocast(x.device.type, enabled=False):
            return functional.pad(x, (1, 1, 1, 1), "reflect")


def _layer(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        _Reflect() if size == 3 else nn.Identity(),
        nn.Conv2d(inputs, outputs, size, stride, bias=False),
        nn.BatchNorm2d(outputs, track_running_stats=False),
        nn.LeakyReLU(0.2, inplace=True),
    )


class _Level(nn.Module):
    def __init__(self, inputs: int, filters: int, levels: int) -> None:
        super().__init__()
        joined = filters + SKIP_FILTERS
        self.skip = _layer(inputs, SKIP_FILTERS, 1)
        self.down = nn.Sequential(_layer(inputs, filters, 3, 2), _layer(filters, filters, 3))
        self.deeper = _Level(filters, filters, levels - 1) if levels > 1 else nn.Identity()
        self.up = nn.Sequential(
            nn.BatchNorm2d(joined, track_running_stats=False),
            _layer(joined, filters, 3),
            _layer(filters, filters, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        coarse = functional.interpolate(self.deeper(self.down(x)), scale_factor=2, mode="bilinear")
        result: Tensor = self.up(torch.cat([self.skip(x), coarse], dim=1))
        return result


def hourglass(shape: Shape, inputs: int, outputs: int, random: torch.Generator) -> nn.Sequential:
    """Sides must be multiples of `shape.multiple`, and at least twice it."""
    network = nn.Sequential(
        _Level(inputs, shape.filters, shape.levels),
        nn.Conv2d(shape.filters, outputs, 1),
    )
    # torch's usual start, but from our own generator, which no other thread can disturb.
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            bound = layer.weight[0].numel() ** -0.5
            for parameter in layer.parameters():
                nn.init.uniform_(parameter, -bound, bound, random)
    return network
