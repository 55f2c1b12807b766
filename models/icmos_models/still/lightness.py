"""Reads and changes a picture's lightness, and leaves its hue alone."""

from typing import Any, TypeVar

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from icmos_models.layout import Plane

Pixel = TypeVar("Pixel", np.uint8, np.float32)


def lightness(picture: NDArray[Pixel]) -> NDArray[Pixel]:
    """(height, width, 1 or 3) in; (height, width) out."""
    if picture.shape[2] == 1:
        return picture[..., 0]
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY))


def relit(picture: NDArray[Pixel], change: Plane) -> NDArray[Pixel]:
    """Add `change` to all colours alike, stopping before one of them clips and turns the hue.

    White is 255 for uint8, and 1 for float32.
    """
    white, rounding = (255, 0.5) if picture.dtype == np.uint8 else (1, 0)
    if picture.shape[2] == 1:
        return np.clip(picture + (change[..., None] + rounding), 0, white).astype(picture.dtype)
    out = np.empty(picture.shape, picture.dtype)
    _relight(picture.ravel(), change.ravel(), np.float32(white), np.float32(rounding), out.ravel())
    return out


@njit(cache=True, nogil=True, fastmath=True)
def _relight(
    rgb: NDArray[Any], change: Plane, white: np.float32, rounding: np.float32, out: NDArray[Any]
) -> None:
    for i in range(len(change)):
        r, g, b = np.float32(rgb[3 * i]), np.float32(rgb[3 * i + 1]), np.float32(rgb[3 * i + 2])
        step = min(max(change[i], -min(r, g, b)), white - max(r, g, b)) + rounding
        out[3 * i], out[3 * i + 1], out[3 * i + 2] = r + step, g + step, b + step
