"""Row-sized building blocks. Arrays are C-contiguous float32, shaped (channels, height, width).

Loops index whole arrays with offsets that are plainly not negative. Slices would cost a reference
count that threads fight over, and an index that might be negative stops vectorisation.
"""

import numpy as np
from numba import njit

from icmos_models.layout import KNEE, Plane

# Not the whole of fast-math: NaN must still compare false, or it could become an array index.
kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"})
f32, i32, u64 = np.float32, np.int32, np.uint64

CACHE_LINE = 16  # values
RUN = 64  # pixels that are sampled together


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
def _tent(
    before: np.float32, centre: np.float32, after: np.float32, shift: np.float32
) -> np.float32:
    return f32(centre + abs(shift) * ((after if shift > 0 else before) - centre))


@kernel
def sample_row(source: Plane, y: int, offsets: Plane, unit: float, out: Plane) -> None:
    """Row `y` of deformable sampling, into `out` (channels, width).

    `offsets` is (2, width), and `unit` turns it into pixels of `source`.
    """
    channels, height, width = source.shape
    flat = source.reshape(channels, height * width)
    at = np.empty((2, RUN), f32)
    one, two, stride = u64(1), u64(2), u64(width)
    # Short runs defeat the processor's prefetching, so one tight loop touches a coming row.
    coming = u64(clamp(f32(y + 3) + f32(unit) * offsets[1, width // 2], f32(0), f32(height - 1)))
    for c in range(channels):
        for i in range(0, width, CACHE_LINE):
            out[c, i] = source[c, coming, i]
    for start in range(0, width, RUN):
        first, length = u64(start), min(RUN, width - start)
        left, right, top, bottom = i32(width), i32(-width), i32(height), i32(0)
        for i in range(length):
            x = f32(i32(start) + i32(i))
            at_x = clamp(x + f32(unit) * offsets[0, first + u64(i)], f32(0), f32(width - 1)) - x
            at_y = clamp(f32(y) + f32(unit) * offsets[1, first + u64(i)], f32(0), f32(height - 1))
            at[0, i], at[1, i] = at_x, at_y
            left, right = min(left, i32(np.floor(at_x))), max(right, i32(np.floor(at_x)))
            top, bottom = min(top, i32(at_y)), max(bottom, i32(at_y))
        corner = top * width + start + left
        inside = corner >= 0 and corner + 2 * width + length + 2 <= height * width
        if inside and right - left <= 1 and bottom - top <= 1:
            # Nearly always, a run's samples lie in three rows of three shifts: no gathering.
            for c in range(channels):
                for i in range(length):
                    across, a = at[0, i] - f32(left + 1), u64(corner) + u64(i)
                    b, d = a + stride, a + two * stride
                    out[c, first + u64(i)] = _tent(
                        _tent(flat[c, a], flat[c, a + one], flat[c, a + two], across),
                        _tent(flat[c, b], flat[c, b + one], flat[c, b + two], across),
                        _tent(flat[c, d], flat[c, d + one], flat[c, d + two], across),
                        at[1, i] - f32(top + 1),
                    )
            continue
        for i in range(length):
            at_x, at_y = at[0, i] + f32(start + i), at[1, i]
            column, row = min(i32(at_x), width - 2), min(i32(at_y), height - 2)
            across, down, here = at_x - f32(column), at_y - f32(row), u64(row * width + column)
            for c in range(channels):
                upper, lower = flat[c, here], flat[c, here + stride]
                upper += across * (flat[c, here + one] - upper)
                lower += across * (flat[c, here + stride + one] - lower)
                out[c, first + u64(i)] = upper + down * (lower - upper)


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
