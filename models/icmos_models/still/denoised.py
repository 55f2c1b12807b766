"""Uses the video denoiser on a still picture, in place of the deep image prior."""

import numpy as np

from icmos_models.denoiser import Denoiser
from icmos_models.layout import Plane
from icmos_models.still.grain import Grain
from icmos_models.still.tiles import Steps

VIEWS = 8  # every turn and flip


def denoise_views(noisy: Plane, denoiser: Denoiser, seed: int) -> Steps:
    """Yield the share done, and the mean so far. Pictures are (height, width, 1 or 3)."""
    grain = Grain.measure(noisy) if noisy.shape[2] == 1 else None
    random = np.random.default_rng(seed)
    total = np.zeros_like(noisy)
    for number in range(VIEWS):
        view, its_total = (_turned(x, number) for x in (noisy, total))
        denoiser.reset()
        clean = denoiser((grain.as_colour(view, random) if grain else view).transpose(2, 0, 1))
        its_total += clean.mean(axis=0)[..., None] if grain else clean.transpose(1, 2, 0)
        yield (number + 1) / VIEWS, total / np.float32(number + 1)


def _turned(picture: Plane, number: int) -> Plane:
    return np.rot90(picture[::-1] if number >= 4 else picture, number)
