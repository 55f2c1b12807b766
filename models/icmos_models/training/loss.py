"""How far a denoised frame is from the truth, as a viewer would judge it."""

import torch
from torch import Tensor
from torch.nn import functional

from icmos_models.layout import GAMMA

TOE = 3e-4  # keeps the gamma's slope finite at black
AREA_WEIGHT = 0.5
COLOUR_WEIGHT = 1.0


def encode(linear: Tensor) -> Tensor:
    """Display gamma. Below black it is a gentle line, since the display clips there anyway."""
    lit = linear.relu()
    return torch.exp(torch.log(lit + TOE) / GAMMA) + 4 * (linear - lit)


def frame_loss(estimate: Tensor, truth: Tensor) -> Tensor:
    """One value for each picture in the batch.

    The cube root lets easy pictures count beside hard ones. Area averages count extra, because
    their error shows as blotches or a change of brightness. So does the part of the error that
    points from the true colour towards grey, which least squares alone would gladly accept.
    """
    shown = encode(truth)
    error, chroma = encode(estimate) - shown, shown - shown.mean(dim=1, keepdim=True)
    lost, there = ((chroma * other).mean(dim=(1, 2, 3)) for other in (error, chroma))
    paleness = lost.square() / (there + 1e-5)
    fine, coarse = (
        e.square().mean(dim=(1, 2, 3)) for e in (error, functional.avg_pool2d(error, 16))
    )
    return torch.pow(fine + AREA_WEIGHT * coarse + COLOUR_WEIGHT * paleness + 1e-5, 1 / 3)
