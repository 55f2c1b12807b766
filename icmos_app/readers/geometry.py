"""Turns stored pixels the right way up."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Pixel = TypeVar("Pixel", bound=np.generic)

BOTTOM_UP = 4
TRANSPOSING = (5, 6, 7, 8)


def upright(pixels: NDArray[Pixel], orientation: int) -> NDArray[Pixel]:
    """Rows and columns are the first two axes. `orientation` is the code of TIFF and EXIF."""
    pixels = pixels.swapaxes(0, 1) if orientation in TRANSPOSING else pixels
    pixels = pixels[::-1] if orientation in (3, 4, 7, 8) else pixels
    return pixels[:, ::-1] if orientation in (2, 3, 6, 7) else pixels


def orientation_of_matrix(matrix: NDArray[np.integer]) -> int:
    """The nearest code to a video's display matrix, which takes (x, y) to (ax + cy, bx + dy)."""
    a, b, _, c, d = map(int, matrix[:5])
    if abs(a) >= abs(b):
        return (1, 2, 4, 3)[(a < 0) + 2 * (d < 0)]
    return (5, 6, 8, 7)[(c < 0) + 2 * (b < 0)]
