"""The paper's image fusion: a picture and its contrast-enhanced twin, blended band by band."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from icmos_models.layout import Plane

MOST_TILES, SMALLEST_TILE = 8, 64  # a smaller tile has too few pixels for a histogram


def contrast_lift(lightness: NDArray[np.uint8], limit: float) -> Plane:
    """What CLAHE adds to each pixel, in 8-bit levels."""
    down, across = (min(max(side // SMALLEST_TILE, 1), MOST_TILES) for side in lightness.shape)
    equalised = cv2.createCLAHE(limit, (across, down)).apply(lightness)
    return np.asarray(cv2.subtract(equalised, lightness, dtype=cv2.CV_32F))


def expand(coarse: Plane, like: NDArray[np.number]) -> Plane:
    fine: Plane = np.asarray(cv2.pyrUp(coarse, dstsize=like.shape[1::-1]), np.float32)
    return np.atleast_3d(fine) if like.ndim == 3 else fine


def laplacian_pyramid(picture: Plane, levels: int) -> list[Plane]:
    """The bands, finest first. The last one is what remains: a small copy of the picture."""
    bands = []
    for _ in range(levels - 1):
        coarse = np.asarray(cv2.pyrDown(picture), np.float32)
        bands.append(picture - expand(coarse, picture))
        picture = coarse
    return [*bands, picture.copy()]


def collapse(bands: Sequence[Plane]) -> Plane:
    picture = bands[-1]
    for band in reversed(bands[:-1]):
        picture = expand(picture, band)
        picture += band
    return picture


def fused_change(difference: Plane, alphas: Sequence[float]) -> Plane:
    """What fusion adds to the plain picture, given the enhanced one minus the plain one.

    `alphas` are the plain picture's shares, finest band first. A pyramid is linear, so one of the
    difference does the work of the paper's two.
    """
    bands = laplacian_pyramid(difference, len(alphas))
    for band, alpha in zip(bands, alphas, strict=True):
        band *= np.float32(1 - alpha)
    return collapse(bands)
