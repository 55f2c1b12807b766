"""How far a denoised frame is from the truth, as a viewer would judge it."""

import torch
from torch import Tensor
from torch.nn import functional

GAMMA = 2.2
TOE = 3e-4  # keeps the gamma's slope finite at black
AREA_WEIGHT = 0.7


def encode(linear: Tensor) -> Tensor:
    """Display gamma. Below black it is a gentle line, since the display clips there anyway."""
    lit = linear.relu()
    return torch.exp(torch.log(lit + TOE) / GAMMA) + 4 * (linear - lit)


def frame_loss(estimate: Tensor, truth: Tensor) -> Tensor:
    """One value for each picture in the batch.

    The cube root lets easy pictures count beside hard ones. Area averages count extra, because
    their error shows as pale colour, blotches or a change of brightness.
    """
    error = encode(estimate) - encode(truth)
    fine, coarse = (
        e.square().mean(dim=(1, 2, 3)) for e in (error, functional.avg_pool2d(error, 16))
    )
    return torch.pow(fine + AREA_WEIGHT * coarse + 1e-5, 1 / 3)
