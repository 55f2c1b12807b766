"""Row-sized building blocks. Arrays are C-contiguous float32, shaped (channels, height, width).

Loops index whole arrays with offsets that are plainly not negative. Slices would cost a reference
count that threads fight over, and an index that might be negative stops vectorisation.
"""

import numpy as np
from numba import njit

from icmos_models.layout import KNEE, SLOPES, Plane

# Not the whole of fast-math: NaN must still compare false, or it could become an array index.
kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"})
inlined = njit(inline="always")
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


@inlined
def _spread(row: Plane, scale: int, out: Plane, c: int) -> None:
    for x in range(len(row) - 2):
        centre = row[x + 1]
        left, right = row[x] - centre, row[x + 2] - centre
        for child in range(scale):
            shift = f32((child + 0.5) / scale - 0.5)
            out[c, scale * x + child] = centre + abs(shift) * (right if shift > 0 else left)


@kernel
def stretch_row(planes: Plane, y: int, out: Plane) -> None:
    """Fill `out` (channels, width) with row `y` of `planes` enlarged 1, 2, 4 or 8 times."""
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
        if scale == 8:  # as constants, the scales unroll and vectorise
            _spread(row, 8, out, c)
        elif scale == 4:
            _spread(row, 4, out, c)
        elif scale == 2:
            _spread(row, 2, out, c)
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
def sharp_sample(
    source: Plane, offsets: Plane, unit: float, out: Plane, start: int, stop: int
) -> None:
    """Rows `start` to `stop` of deformable sampling with its blur undone, into `out`."""
    channels, height, width = source.shape
    # Rings of rows. Swapping arrays instead would hide their layout from the vectoriser.
    rows, shifts = np.empty((3, channels, width), f32), np.empty((3, 2, width), f32)
    blurs = np.empty((2, width), f32)
    for y in range(start - 2, stop):
        coming = min(max(y + 1, 0), height - 1)
        stretch_row(offsets, coming, shifts[(y + 1) % 3])
        sample_row(source, coming, shifts[(y + 1) % 3], unit, rows[(y + 1) % 3])
        if y < start:
            continue
        above, here, below, shift = rows[(y + 2) % 3], rows[y % 3], rows[(y + 1) % 3], shifts[y % 3]
        for axis in range(2):
            for x in range(width):
                between = f32(unit) * shift[axis, x] - np.floor(f32(unit) * shift[axis, x])
                blurs[axis, x] = f32(0.5) * between * (f32(1) - between)
        for c in range(channels):
            for x in range(width):
                value = here[c, x]
                out[c, y, x] = value - blurs[1, x] * (above[c, x] + below[c, x] - value - value)
            for x in range(width - 2):
                value = here[c, x + 1]
                out[c, y, x + 1] -= blurs[0, x + 1] * (here[c, x] + here[c, x + 2] - value - value)
            for end, inner in ((0, 1), (width - 1, width - 2)):
                out[c, y, end] -= blurs[0, end] * (here[c, inner] - here[c, end])


@kernel
def enlarge_row(planes: Plane, y: int, out: Plane) -> None:
    """Fill `out` (channels, width) with row `y` of `planes` doubled; binning would undo it."""
    channels, height, width = planes.shape
    near, far, parent, side = f32(SLOPES[0]), f32(SLOPES[1]), y // 2, f32(2 * (y % 2) - 1)
    up, top = max(parent - 1, 0), max(parent - 2, 0)
    down, bottom = min(parent + 1, height - 1), min(parent + 2, height - 1)
    row = np.empty(width + 4, f32)
    for c in range(channels):
        for x in range(width):
            slope = near * (planes[c, down, x] - planes[c, up, x])
            slope += far * (planes[c, bottom, x] - planes[c, top, x])
            row[x + 2] = planes[c, parent, x] + side * slope
        row[0] = row[1] = row[2]
        row[width + 3] = row[width + 2] = row[width + 1]
        for x in range(width):
            slope = near * (row[x + 3] - row[x + 1]) + far * (row[x + 4] - row[x])
            out[c, 2 * x], out[c, 2 * x + 1] = row[x + 2] - slope, row[x + 2] + slope


@kernel
def halve(planes: Plane, out: Plane, start: int, stop: int) -> None:
    """Average blocks of 2x2 into rows `start` to `stop` of `out`."""
    for c in range(len(planes)):
        for y in range(start, stop):
            for x in range(out.shape[2]):
                upper = planes[c, 2 * y, 2 * x] + planes[c, 2 * y, 2 * x + 1]
                lower = planes[c, 2 * y + 1, 2 * x] + planes[c, 2 * y + 1, 2 * x + 1]
                out[c, y, x] = f32(0.25) * (upper + lower)


def halved(planes: Plane) -> Plane:
    channels, height, width = planes.shape
    out = np.empty((channels, height // 2, width // 2), f32)
    halve(planes, out, 0, height // 2)
    return out
