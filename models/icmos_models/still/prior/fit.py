"""Fits a network to one noisy picture, and stops before it has learned the noise.

Pictures are (height, width, channels), from 0 to 1. `targets` stacks the noisy picture and any
other versions of it along the channels, and one network draws them all.
"""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from icmos_models.layout import Plane
from icmos_models.still.grain import Grain
from icmos_models.still.prior.network import Shape, hourglass
from icmos_models.still.tiles import Steps
from icmos_models.training.unet import CPU_HAS_BFLOAT16

CODE_CHANNELS, CODE_RANGE, JITTER = 32, 0.1, 1 / 30

MOST_STEPS = 1500  # the paper's longest run
HELD_OUT = 0.04  # of the pixels
# A picture looks best a little after its error is least, and the first steps are erratic.
PATIENCE, FEWEST_STEPS = 1.3, 150
COARSE_SPOT_PX = 0.5

FAST_SHAPE, MOST_FAST_STEPS = Shape(levels=2, filters=16), 120
FAST_SHARE = 0.85  # the rest is the warm start's, whose errors differ


def fit_paper(targets: Plane, grain: Grain, seed: int) -> Steps:
    """Yield the share of the most steps done, and the pictures so far.

    A few pixels are kept from the network. Its error on them falls while it learns the scene, and
    rises once it learns the noise. Coarse grain shows in a pixel's neighbours, so that error never
    rises; then the fit ends when it is as close to the picture as the grain's strength.
    """
    height, width, channels = targets.shape
    random = np.random.default_rng(seed)
    code = random.random((height, width, CODE_CHANNELS), np.float32) * CODE_RANGE
    held = random.random((height, width)) < HELD_OUT
    noisy = np.s_[..., : 3 if channels >= 3 else 1]
    least_error, best_step = np.inf, 0
    steps = _steps(Shape(), code, targets, ~held, 0.01, 0.99, seed)
    for step, pictures in enumerate(islice(steps, MOST_STEPS), start=1):
        yield step / MOST_STEPS, pictures
        if grain.spot_px > COARSE_SPOT_PX and (pictures - targets)[noisy].std() <= grain.sigma:
            return
        error = np.square(pictures[held] - targets[held]).sum()
        if error < least_error:
            least_error, best_step = error, step
        if step >= max(FEWEST_STEPS, PATIENCE * best_step):
            return


def fit_fast(targets: Plane, warm: Plane, seed: int) -> Steps:
    """The same, for a small network that starts from `warm`.

    `warm` is a first estimate of `targets`. It has seen every pixel, so none can be held out, and
    the fit ends when it is as close to the targets as `warm` is.
    """
    warm_error = np.square(warm - targets).mean()
    code, seen = warm[..., : warm.shape[2] // 2], np.ones(targets.shape[:2], bool)
    steps = _steps(FAST_SHAPE, code, targets, seen, 0.02, 0.95, seed)
    for step, pictures in enumerate(islice(steps, MOST_FAST_STEPS), start=1):
        closeness = min(1, warm_error / max(np.square(pictures - targets).mean(), 1e-12))
        share = np.float32(FAST_SHARE * closeness**4)  # a fit that is far behind would only blur
        yield step / MOST_FAST_STEPS, warm + share * (pictures - warm)
        if closeness == 1:
            return


def _steps(
    shape: Shape,
    code: Plane,
    targets: Plane,
    seen: np.ndarray,
    rate: float,
    memory: float,
    seed: int,
) -> Iterator[Plane]:
    """Take Adam steps for ever, and yield the running mean of the network's output."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    height, width, channels = targets.shape

    def tensor(picture: np.ndarray) -> Tensor:
        return torch.tensor(picture, dtype=torch.float32, device=device)[None].permute(0, 3, 1, 2)

    margins = [(0, max(-n % shape.multiple, 2 * shape.multiple - n)) for n in (height, width)]
    start = tensor(np.pad(code, (*margins, (0, 0)), "symmetric"))
    wanted, weight = tensor(targets), tensor(seen[..., None])
    network = hourglass(shape, code.shape[2], channels, torch.Generator().manual_seed(seed))
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.Adam(network.parameters(), rate, fused=True)
    random = torch.Generator(device).manual_seed(seed)
    halved = torch.cuda.is_bf16_supported(False) if device == "cuda" else CPU_HAS_BFLOAT16
    mean = torch.zeros_like(wanted)
    for step in count(1):
        jitter = torch.empty_like(start).normal_(0, JITTER, generator=random)
        with torch.autocast(device, torch.bfloat16, enabled=halved):
            output = network(start + jitter)
        pictures = output[..., :height, :width].float().sigmoid()
        optimiser.zero_grad()
        functional.mse_loss(pictures * weight, wanted * weight).backward()
        optimiser.step()
        # The memory starts short, so that the first, blank outputs are soon forgotten.
        mean = mean.lerp(pictures.detach(), max(1 - memory, 2 / (step + 1)))
        yield mean[0].permute(1, 2, 0).cpu().numpy()
