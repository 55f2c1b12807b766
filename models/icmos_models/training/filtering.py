"""Applies predicted kernels: blends the taps, and filters an octave of detail."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from icmos_models import layout
from icmos_models.training.sampling import stretch


def compand(linear: Tensor) -> Tensor:
    """A square root, odd and with a finite slope at zero."""
    return linear / ((linear.abs() + layout.KNEE**2).sqrt() + layout.KNEE)


def expand(companded: Tensor) -> Tensor:
    return companded * (companded.abs() + 2 * layout.KNEE)


def to_linear(picture: Tensor, gain: Tensor) -> Tensor:
    limited = picture.clamp(layout.FLOOR, layout.CEILING)
    if picture.requires_grad:  # a value beyond the limits can still be pulled back
        limited = picture + (limited - picture).detach()
    return expand(limited) / gain


def blend(taps: list[Tensor], moved: Tensor, still: Tensor, shares: list[Tensor]) -> Tensor:
    """`taps` are two of red, two of blue and green, in the order of the first five `shares`."""
    red, green, blue = torch.lerp(still, moved, shares[5]).split(1, dim=1)
    colours = [
        red + shares[0] * (taps[0] - red) + shares[1] * (taps[1] - red),
        green + shares[4] * (taps[4] - green),
        blue + shares[2] * (taps[2] - blue) + shares[3] * (taps[3] - blue),
    ]
    return torch.cat(colours, dim=1)


def filter_octaves(
    mean: Tensor, bands: Sequence[Tensor], residuals: dict[int, Tensor]
) -> tuple[Tensor, Tensor]:
    """`mean` companded, and the same with each octave filtered by its band, finest first."""
    linear = [mean]
    for _ in bands:
        linear.append(functional.avg_pool2d(linear[-1], 2))
    # Averaging before companding keeps the brightness of noisy areas.
    levels = [compand(level) for level in linear]
    picture = levels[-1]
    for index in reversed(range(len(bands))):
        size = levels[index].shape[-2:]
        detail = levels[index] - stretch(levels[index + 1], *size)
        picture = stretch(picture, *size) + filter_band(detail, stretch(bands[index], *size))
        if index in residuals:
            picture = picture + residuals[index]
    return levels[0], picture


def filter_band(detail: Tensor, weights: Tensor) -> Tensor:
    """Mix each colour's own detail with a luminance detail that is smoothed along lines."""
    shares, own_gain, luminance_gain, *along = weights.split([3, 3, 3, 1, 1, 1, 1], dim=1)
    luminance = (shares * detail).sum(dim=1, keepdim=True)
    padded = functional.pad(luminance, (1, 1, 1, 1))
    height, width = detail.shape[-2:]

    def neighbour(dy: int, dx: int) -> Tensor:
        return padded[..., 1 + dy : 1 + dy + height, 1 + dx : 1 + dx + width]

    for weight, (dy, dx) in zip(along, layout.DIRECTIONS, strict=True):
        luminance = luminance + weight * (neighbour(dy, dx) + neighbour(-dy, -dx))
    return torch.add(own_gain * detail, luminance_gain * luminance)
