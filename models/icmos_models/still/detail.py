"""Fusion and refinement for live video."""

import cv2
import numpy as np
from numpy.typing import NDArray

from icmos_models.still.fusion import contrast_lift, expand, fused_change
from icmos_models.still.lightness import lightness, relit
from icmos_models.still.refinement import Window, refine

CONTRAST_LIMIT = 2.0
# The finest band holds the noise, so it takes nothing from CLAHE, and the rest can be fused at half
# size. The coarsest takes nothing either, so the brightness stays.
COARSER_ALPHAS = (0.6, 0.6, 0.7, 1.0)
WINDOWS = (Window(3, 1, 0.4), Window(1, 1, 0.2))
NOISE_LEVELS = 1.5  # about what the denoiser leaves


def add_detail(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return a crisper copy of a display-encoded (height, width, 3) RGB picture.

    It keeps no state, so any thread may call it. The first call compiles its kernels.
    """
    if picture.dtype != np.uint8 or picture.shape[2:] != (3,) or not picture.size:
        raise ValueError(f"Expected uint8 (height, width, 3), not {picture.dtype} {picture.shape}.")
    before = lightness(picture)
    lift = contrast_lift(np.asarray(cv2.pyrDown(before)), CONTRAST_LIMIT)
    fused = expand(fused_change(lift, COARSER_ALPHAS), before)
    fused += before
    change = refine(fused, WINDOWS, NOISE_LEVELS)
    change -= before
    return relit(picture, change)
