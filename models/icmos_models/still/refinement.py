"""The paper's progressive refinement: an edge-preserving filter on summed-area tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from icmos_models.layout import Plane

# A table covers one strip, so it stays in cache, and its float64 sums of squared 16-bit values
# stay exact: 48 rows of 16,400 squares are below 2**53.
STRIP = 24

kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "nsz"})


class Window(NamedTuple):
    radius: int
    floor: float  # variation below this share of the noise is flattened
    sharpen: float = 0  # and variation well above it grows by this share


def refine(plane: Plane, windows: Sequence[Window], noise: float) -> Plane:
    """Pull each pixel towards its window's mean where that is flat, and push it away at edges.

    `plane` is used as scratch space: fresh memory costs about as much as a pass does.
    """
    plane, spare = np.ascontiguousarray(plane), np.empty(plane.shape, np.float32)
    for radius, floor, sharpen in windows:
        _refine(plane, radius, max(floor * noise, 1e-6) ** 2, 1.0 + sharpen, spare)
        plane, spare = spare, plane
    return plane


@kernel
def summed_area(plane: Plane, top: int, margin: int, table: NDArray[np.float64]) -> None:
    """Fill `table[0]` with sums and `table[1]` with sums of squares, from row `top` down.

    Row 0 and column 0 stay zero. The plane's edges repeat, for `margin` columns on either side.
    """
    height, width = plane.shape
    for row in range(table.shape[1] - 1):
        y = min(max(top + row, 0), height - 1)
        total = squares = 0.0
        for column in range(width + 2 * margin):
            value = np.float64(plane[y, np.uintp(min(max(column - margin, 0), width - 1))])
            total += value
            squares += value * value
            table[0, row + 1, column + 1] = table[0, row, column + 1] + total
            table[1, row + 1, column + 1] = table[1, row, column + 1] + squares


@kernel
def _refine(plane: Plane, radius: int, floor_squared: float, gain: float, out: Plane) -> None:
    height, width = plane.shape
    side = 2 * radius + 1
    table = np.zeros((2, STRIP + side, width + side))
    per_pixel, reach = 1 / side**2, np.uintp(side)
    for top in range(0, height, STRIP):
        summed_area(plane, top - radius, radius, table)
        for a in range(min(STRIP, height - top)):
            b, y = a + side, top + a
            for x in range(width):
                z = np.uintp(x) + reach  # an index that might be negative stops vectorisation
                total = table[0, b, z] - table[0, b, x] - table[0, a, z] + table[0, a, x]
                squares = table[1, b, z] - table[1, b, x] - table[1, a, z] + table[1, a, x]
                mean = total * per_pixel
                variance = abs(squares * per_pixel - mean * mean)
                kept = gain * variance / (variance + floor_squared)
                out[y, x] = mean + kept * (plane[y, x] - mean)
