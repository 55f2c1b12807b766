"""How far a denoised frame is from the truth, as a viewer would judge it."""

import torch
from torch import Tensor
from torch.nn import functional

from icmos_models.layout import CELL, GAMMA

TOE = 3e-4  # keeps the gamma's slope finite at black
AREA_WEIGHT = 0.5
COLOUR_WEIGHT = 1.0
CONTRAST_WEIGHT = 1.2
AREA = 16  # pixels a side
PLAIN_CONTRAST = 0.04  # fainter detail may fade into the noise at no extra cost
VISIBLE = 0.01  # an offset's error counts squared until it changes the picture by this much


def encode(linear: Tensor) -> Tensor:
    """Display gamma. It is gentler below black and above white, where the display clips anyway."""
    lit = linear.relu()
    power = torch.log(lit + TOE) / GAMMA
    return torch.exp(power.clamp(max=0)) + power.relu() + 4 * (linear - lit)


def frame_loss(estimate: Tensor, truth: Tensor) -> Tensor:
    """One value for each picture in the batch.

    The cube root lets easy pictures count beside hard ones. Area averages count extra, because
    their error shows as blotches or a change of brightness. So does the part of the error that
    points from the true colour towards grey, and the part that takes away an area's plain contrast.
    Least squares alone would gladly accept both.
    """
    shown = encode(truth)
    error, chroma = encode(estimate) - shown, shown - shown.mean(dim=1, keepdim=True)
    lost, there = ((chroma * other).mean(dim=(1, 2, 3)) for other in (error, chroma))
    paleness = lost.square() / (there + 1e-5)
    fine, coarse = (
        e.square().mean(dim=(1, 2, 3)) for e in (error, functional.avg_pool2d(error, AREA))
    )
    untrue = COLOUR_WEIGHT * paleness + CONTRAST_WEIGHT * _fading(error, shown)
    return torch.pow(fine + AREA_WEIGHT * coarse + untrue + 1e-5, 1 / 3)


def _fading(error: Tensor, shown: Tensor) -> Tensor:
    """The mean square of the error's part that lies along each area's own pattern."""
    means = functional.interpolate(functional.avg_pool2d(shown, AREA), scale_factor=AREA)
    pattern = shown - means
    lost, there = (
        functional.avg_pool2d((pattern * other).mean(dim=1), AREA) for other in (error, pattern)
    )
    return (lost.square() / (there + PLAIN_CONTRAST**2)).mean(dim=(1, 2))


def offset_loss(offsets: Tensor, taught: Tensor, trust: Tensor, truth: Tensor) -> Tensor:
    """How much the offsets' errors would change each picture in the batch, whose `truth` is binned.

    An error along an edge, or on a plain wall, costs next to nothing.
    """
    shown = functional.pad(encode(truth), (0, 1, 0, 1), mode="replicate")
    dx, dy = shown.diff(dim=3)[..., :-1, :], shown.diff(dim=2)[..., :-1]
    xx, xy, yy = (
        functional.avg_pool2d(product.mean(dim=1, keepdim=True), CELL) / VISIBLE**2
        for product in (dx * dx, dx * dy, dy * dy)
    )
    x, y = (offsets - taught).unflatten(1, (-1, 2)).unbind(2)
    change = (xx + 0.05) * x * x + 2 * xy * x * y + (yy + 0.05) * y * y
    return torch.sqrt((trust * ((1 + change).sqrt() - 1)).mean(dim=(1, 2, 3)) + 0.01)
