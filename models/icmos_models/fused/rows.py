"""Row-sized building blocks. Arrays are C-contiguous float32, shaped (channels, height, width).

Loops index whole arrays with offsets that are plainly not negative. Slices would cost a reference
count that threads fight over, and an index that might be negative stops vectorisation.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from icmos_models.layout import KNEE
from icmos_models.priors import Plane

# Not the whole of fast-math: NaN must still compare false, or it could become an array index.
kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"})
f32 = np.float32


@kernel
def compand(linear: np.float32) -> np.float32:
    return f32(linear / (np.sqrt(abs(linear) + f32(KNEE**2)) + f32(KNEE)))


@kernel
def clamp(value: np.float32, low: np.float32, high: np.float32) -> np.float32:
    value = value if value > low else low
    return value if value < high else high


@kernel
def stretch_row(planes: Plane, y: int, out: Plane) -> None:
    """Fill `out` (channels, width) with row `y` of `planes` enlarged 1, 2 or 4 times."""
    channels, height, width = planes.shape
    scale = out.shape[1] // width
    position = max((y + 0.5) / scale - 0.5, 0.0)
    above = int(position)
    below, down = min(above + 1, height - 1), f32(position - above)
    row = np.empty(width + 2, f32)
    for c in range(channels):
        for x in range(width):
            row[x + 1] = planes[c, above, x] + down * (planes[c, below, x] - planes[c, above, x])
        row[0], row[width + 1] = row[1], row[width]
        if scale == 4:
            for x in range(width):
                centre = row[x + 1]
                left, right = row[x] - centre, row[x + 2] - centre
                out[c, 4 * x] = centre + f32(0.375) * left
                out[c, 4 * x + 1] = centre + f32(0.125) * left
                out[c, 4 * x + 2] = centre + f32(0.125) * right
                out[c, 4 * x + 3] = centre + f32(0.375) * right
        elif scale == 2:
            for x in range(width):
                centre = row[x + 1]
                out[c, 2 * x] = centre + f32(0.25) * (row[x] - centre)
                out[c, 2 * x + 1] = centre + f32(0.25) * (row[x + 2] - centre)
        else:
            for x in range(width):
                out[c, x] = row[x + 1]


@kernel
def sample_row(source: Plane, y: int, offsets: Plane, unit: float, out: Plane) -> None:
    """Row `y` of deformable sampling, into `out` (channels, width).

    `offsets` is (2, width), and `unit` turns it into pixels of `source`.
    """
    channels, height, width = source.shape
    corner: NDArray[np.uint32] = np.empty(width, np.uint32)
    across, down = np.empty(width, f32), np.empty(width, f32)
    for x in range(width):
        at_x = clamp(f32(np.int32(x)) + f32(unit) * offsets[0, x], f32(0), f32(width - 1))
        at_y = clamp(f32(y) + f32(unit) * offsets[1, x], f32(0), f32(height - 1))
        left = clamp(np.floor(at_x), f32(0), f32(width - 2))
        top = clamp(np.floor(at_y), f32(0), f32(height - 2))
        corner[x] = np.int32(top) * width + np.int32(left)
        across[x], down[x] = at_x - left, at_y - top
    flat = source.reshape(channels, height * width)
    upper, lower = np.empty(2 * width, f32), np.empty(2 * width, f32)
    one, stride = np.uint64(1), np.uint64(width)
    for c in range(channels):
        # Fetching is scalar work, so it only copies pairs, and the sums after it vectorise.
        for x in range(width):
            at = np.uint64(corner[x])
            upper[2 * x], upper[2 * x + 1] = flat[c, at], flat[c, at + one]
            lower[2 * x], lower[2 * x + 1] = flat[c, at + stride], flat[c, at + stride + one]
        for x in range(width):
            first = upper[2 * x] + down[x] * (lower[2 * x] - upper[2 * x])
            second = upper[2 * x + 1] + down[x] * (lower[2 * x + 1] - upper[2 * x + 1])
            out[c, x] = first + across[x] * (second - first)


@kernel
def sample_taps_row(
    fields: Plane, previous: Plane, y: int, offsets: Plane, unit: float, out: Plane
) -> None:
    """Row `y` of red twice, blue twice and the previous frame's three colours."""
    for tap in range(4):
        colour = 2 * (tap // 2)
        pair = offsets[2 * tap : 2 * tap + 2]
        sample_row(fields[colour : colour + 1], y, pair, unit, out[tap : tap + 1])
    sample_row(previous, y, offsets[8:], unit, out[4:7])


@kernel
def halve(planes: Plane, out: Plane, start: int, stop: int) -> None:
    """Average blocks of 2x2 into rows `start` to `stop` of `out`."""
    for c in range(len(planes)):
        for y in range(start, stop):
            for x in range(out.shape[2]):
                upper = planes[c, 2 * y, 2 * x] + planes[c, 2 * y, 2 * x + 1]
                lower = planes[c, 2 * y + 1, 2 * x] + planes[c, 2 * y + 1, 2 * x + 1]
                out[c, y, x] = f32(0.25) * (upper + lower)
