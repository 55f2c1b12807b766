"""The DKPNN as its paper gives it: Tables 1 and 2, and Equations 9 to 14."""

from itertools import pairwise, product

import torch
from torch import Tensor, nn
from torch.nn import functional

from icmos_models.training.loss import encode
from icmos_models.training.sampling import deformable_sample
from icmos_models.training.unet import half_precision

PAPER_WIDTH = 64  # of the first layer; the others are multiples of it
TAPS, GROUPS = 27, 3
REACH_PX = 128.0
ANNEALING_START, ANNEALING_DECAY = 100.0, 0.9998


def annealing(step: float) -> float:
    """The weight of the groups' own losses."""
    return float(ANNEALING_START * ANNEALING_DECAY**step)


def trilinear_sample(fields: Tensor, offsets: Tensor) -> Tensor:
    """Read (batch, 3, height, width) at (batch, samples, 3, height, width) offsets.

    An offset is x and y from the pixel, then a position among the three channels.
    """
    batch, samples = offsets.shape[:2]
    copies = fields[:, None].expand(-1, samples, -1, -1, -1).flatten(0, 1)
    planes = deformable_sample(copies, offsets[:, :, :2].flatten(0, 1)).unflatten(
        0, (batch, samples)
    )
    red, green, blue = planes.unbind(2)
    channel = offsets[:, :, 2]
    return torch.addcmul(
        red + channel.clamp(0, 1) * (green - red), (channel - 1).clamp(0, 1), blue - green
    )


def _layers(*widths: int) -> nn.ModuleList:
    layers = nn.ModuleList()
    for inputs, outputs in pairwise(widths):
        layers.append(conv := nn.Conv2d(inputs, outputs, 3, padding=1))
        nn.init.kaiming_normal_(conv.weight)
    return layers


def _through(layers: nn.Module, x: Tensor, skip: Tensor | None = None) -> Tensor:
    """A skip is added after the first layer, which has brought `x` to its width."""
    for layer in layers.children():
        x = layer(x).relu()
        x, skip = x if skip is None else x + skip, None
    return x


def _enlarge(x: Tensor, scale: float = 2.0) -> Tensor:
    return functional.interpolate(x, scale_factor=scale, mode="bilinear")


class PaperDkpnn(nn.Module):
    grid: Tensor

    def __init__(self, widths: tuple[int] = (PAPER_WIDTH,)) -> None:
        super().__init__()
        self.widths = widths
        (w,) = widths
        down = pairwise((3, w, 2 * w, 4 * w, 8 * w, 8 * w))
        self.encoder = nn.ModuleList(_layers(inputs, *[out] * 3) for inputs, out in down)  # L1-15
        self.decoder = nn.ModuleList(_layers(8 * w, *[out] * 3) for out in (8 * w, 4 * w))  # L16-21
        self.features = _layers(*[2 * w] * 4)  # L22-24
        self.offset_layers = _layers(3 * w, 2 * w, 2 * w)  # L25-26
        self.offsets = nn.Conv2d(2 * w, TAPS * 3 * 3, 3, padding=1)  # L27
        self.weight_layers = _layers(3 * TAPS + 3 + 2 * w, w, w)
        self.weights = nn.Conv2d(w, TAPS * 3, 3, padding=1)

        # In this order, each third of a colour's taps has some in every channel.
        cube = product(range(3), (-1, 0, 1), (-1, 0, 1), (-1, 0, 1))
        grid = torch.tensor([(dx, dy, colour + dc) for colour, dy, dx, dc in cube])
        self.register_buffer("grid", grid.float()[..., None, None], persistent=False)
        with torch.no_grad():  # it starts as a 3x3 mean of each colour
            for name in ("offsets.weight", "offsets.bias", "weights.weight"):
                self.get_parameter(name).mul_(0.01)
            self.get_parameter("weights.bias").copy_(torch.tensor([0, 1 / 9, 0]).repeat(TAPS))

    def forward(self, fields: Tensor) -> Tensor:
        """Each group's estimate, as (batch, 3, GROUPS, height, width). The frame is their mean."""
        with half_precision(self, fields):
            x, skips = fields.contiguous(memory_format=torch.channels_last), list[Tensor]()
            for block in self.encoder:
                x = _through(block, functional.avg_pool2d(x, 2) if skips else x)
                skips.append(x)
            for block, skip in zip(self.decoder, (skips[3], skips[2]), strict=True):
                x = _through(block, _enlarge(x), skip)
            for_features, for_offsets = x.chunk(2, dim=1)
            features = _enlarge(_through(self.features, _enlarge(for_features), skips[1]))
            x = _through(self.offset_layers, torch.cat([_enlarge(for_offsets, 4.0), skips[0]], 1))
            learnt = self.offsets(x)
        learnt = REACH_PX * torch.tanh(learnt.contiguous().float() / REACH_PX)
        samples = trilinear_sample(fields, self.grid + learnt.unflatten(1, (-1, 3)))
        with half_precision(self, fields):
            x = _through(self.weight_layers, torch.cat([samples, fields, features], dim=1))
        weighted = self.weights(x.float()) * samples
        return GROUPS * torch.sum(weighted.unflatten(1, (3, GROUPS, -1)), dim=3)


def grouped_loss(groups: Tensor, truth: Tensor, step: float) -> Tensor:
    shown = encode(truth)
    whole = (encode(groups.mean(dim=2)) - shown).abs().mean()
    return whole + annealing(step) * GROUPS * (encode(groups) - shown[:, :, None]).abs().mean()
