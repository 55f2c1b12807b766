"""The enhancer's presets: where the clean pictures come from, and how they are finished."""

from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Literal

import numpy as np

from icmos_models.errors import ModelError
from icmos_models.layout import Plane
from icmos_models.still.fusion import contrast_lift, fused_change
from icmos_models.still.lightness import lightness, relit
from icmos_models.still.refinement import Window, refine

CONTRAST_LIMIT = 1.0
LEVELS = 5
COLOUR_WINDOWS = tuple(Window(radius, 0.12) for radius in (8, 4, 2))

Prior = Literal["denoiser", "fast", "paper", "single"]  # "single" fits the noisy picture alone


@dataclass(frozen=True, slots=True)
class Pair:
    """A clean picture, and its contrast-enhanced twin minus it. Both are display-encoded."""

    plain: Plane  # (height, width, 1 or 3)
    difference: Plane  # one channel is enough if only the lightness differs


@dataclass(frozen=True, slots=True)
class Preset:
    prior: Prior
    alphas: tuple[float, ...]  # the plain picture's share of each band, finest first
    windows: tuple[Window, ...]  # for the lightness; with none, colour is not refined either

    @property
    def needs_denoiser(self) -> bool:
        return self.prior in ("denoiser", "fast")

    def finish(self, pair: Pair, noise: float) -> Plane:
        """Fuse and refine. `noise` is the noisy picture's standard deviation."""
        picture, change = pair.plain.clip(0, 1), fused_change(pair.difference, self.alphas)
        if change.shape[2] == 1:
            picture = relit(picture, change[..., 0])
        else:
            picture = (picture + change).clip(0, 1)
        if not self.windows:
            return picture
        light = lightness(picture)
        if picture.shape[2] == 3:
            for colour in picture.transpose(2, 0, 1):
                colour[:] = (light + refine(colour - light, COLOUR_WINDOWS, noise)).clip(0, 1)
        return relit(picture, refine(light.copy(), self.windows, noise) - light)


_PAPER = Preset("paper", (0.7,) * LEVELS, (Window(4, 0.03, 0.3), Window(1, 0.03)))
_PLAIN = (1.0,) * LEVELS
# Its coarse bands take nothing from CLAHE, so that brightness and colour stay.
_DEFAULT = Preset("denoiser", (0.85, 0.85, 0.9, 1.0, 1.0), (Window(3, 0.01, 0.1),))
PRESETS = {
    "default": _DEFAULT,
    "fast": replace(_DEFAULT, prior="fast"),
    "paper": _PAPER,
    "dip": Preset("single", _PLAIN, ()),
    "dip-if": replace(_PAPER, windows=()),
    "dip-if1-pr": replace(_PAPER, alphas=_PLAIN),
    "dip-if2-pr": replace(_PAPER, alphas=(0.0,) * LEVELS),
}


def find_preset(name: str) -> Preset:
    """Raise unless the preset exists and can run in this installation."""
    preset = PRESETS.get(name.lower())
    if preset is None:
        raise ModelError(f"There is no preset '{name}'. Give one of: {', '.join(PRESETS)}.")
    if preset.prior != "denoiser" and not find_spec("torch"):
        raise ModelError(
            f"The preset '{name}' needs the `train` extra: "
            "run `pip install '.[train]'` in the project."
        )
    return preset


def contrast_difference(picture: Plane) -> Plane:
    """The picture's CLAHE version minus the picture, as (height, width, 1)."""
    levels = (255 * lightness(picture).clip(0, 1) + 0.5).astype(np.uint8)
    return contrast_lift(levels, CONTRAST_LIMIT)[..., None] / np.float32(255)


def with_contrast(picture: Plane) -> Plane:
    return relit(picture, contrast_difference(picture)[..., 0])
