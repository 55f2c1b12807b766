"""Applies the predicted kernels: blends the taps, then filters each octave of detail."""

import numpy as np

from icmos_models import layout
from icmos_models.fused.rows import clamp, compand, enlarge_row, f32, halve, kernel, stretch_row
from icmos_models.layout import Plane

STRIP = 2**layout.BANDS  # binned rows


@kernel
def blend(fields: Plane, taps: Plane, shares: Plane, history: Plane, start: int, stop: int) -> None:
    """Turn rows of `history` into the new mean.

    `taps` are red and blue, steady red and blue, and the moved history.
    """
    width = fields.shape[2]
    share, past = np.empty((6, width), f32), np.empty(width, f32)
    for y in range(start, stop):
        stretch_row(shares[:6], y, share)
        for c in range(3):  # conveniently, red's and blue's are also their first shares
            for x in range(width):
                past[x] = history[c, y, x] + share[5, x] * (taps[4 + c, y, x] - history[c, y, x])
            if c == 1:
                for x in range(width):
                    history[1, y, x] = past[x] + share[4, x] * (fields[1, y, x] - past[x])
                continue
            for x in range(width):
                news = share[c, x] * (taps[c // 2, y, x] - past[x])
                news += share[c + 1, x] * (taps[2 + c // 2, y, x] - past[x])
                history[c, y, x] = past[x] + news


@kernel
def build_pyramid(
    mean: Plane, gain: np.float32, levels: tuple[Plane, ...], start: int, stop: int
) -> None:
    """Fill strips of the companded `levels`, finest first, from the binned `mean`."""
    for strip in range(start, stop):
        for index in range(len(levels)):
            level, rows = levels[index], STRIP >> index
            linear = level if index else mean
            if index + 1 < len(levels):
                halve(linear, levels[index + 1], strip * rows // 2, (strip + 1) * rows // 2)
            for c in range(3):
                for y in range(strip * rows, (strip + 1) * rows):
                    for x in range(level.shape[2]):
                        level[c, y, x] = compand(gain * linear[c, y, x])


@kernel
def split_off(level: Plane, coarser: Plane, detail: Plane, start: int, stop: int) -> None:
    """Fill rows of `detail` with what `level` has and `coarser` lacks."""
    base = np.empty((3, level.shape[2]), f32)
    for y in range(start, stop):
        stretch_row(coarser, y, base)
        for c in range(3):
            for x in range(level.shape[2]):
                detail[c, y, x] = level[c, y, x] - base[c, x]


@kernel
def add_band(
    detail: Plane,
    weights: Plane,
    residual: Plane,
    coarser: Plane,
    finest: bool,
    picture: Plane,
    start: int,
    stop: int,
) -> None:
    """Fill rows of `picture` with the `coarser` one, the filtered `detail` and any `residual`."""
    _, height, width = detail.shape
    weight_rows, luminances = np.empty((2, len(weights), width), f32), np.zeros((3, width + 2), f32)
    base, smoothed = np.empty((3, width), f32), np.empty(width, f32)
    for y in range(start - 2, stop):
        above, here, below = luminances[(y + 2) % 3], luminances[y % 3], luminances[(y + 1) % 3]
        weight, coming, row = weight_rows[y % 2], weight_rows[(y + 1) % 2], max(y + 1, 0)
        if 0 <= y + 1 < height:
            stretch_row(weights, row, coming)
            for x in range(width):
                red, green = coming[0, x] * detail[0, row, x], coming[1, x] * detail[1, row, x]
                below[x + 1] = red + green + coming[2, x] * detail[2, row, x]
        else:
            below[:] = 0
        if y < start:
            continue
        for x in range(width):  # in the order of layout.DIRECTIONS
            smoothed[x] = (
                here[x + 1]
                + weight[9, x] * (here[x] + here[x + 2])
                + weight[10, x] * (above[x + 1] + below[x + 1])
                + weight[11, x] * (above[x] + below[x + 2])
                + weight[12, x] * (above[x + 2] + below[x])
            )
        if finest:
            enlarge_row(coarser, y, base)
        else:
            stretch_row(coarser, y, base)
        for c in range(3):
            if len(residual):
                plane = c % len(residual)
                for x in range(width):
                    base[c, x] += residual[plane, y, x]
            for x in range(width):
                own = weight[3 + c, x] * detail[c, y, x]
                picture[c, y, x] = base[c, x] + own + weight[6 + c, x] * smoothed[x]


@kernel
def _to_linear(companded: np.float32, scale: np.float32) -> np.float32:
    value = clamp(companded, f32(layout.FLOOR), f32(layout.CEILING))
    return f32(value * (abs(value) + f32(2 * layout.KNEE)) * scale)


@kernel
def finish(
    picture: Plane, gain: np.float32, filtered_shares: Plane, history: Plane, start: int, stop: int
) -> None:
    """Turn rows of `picture` into linear light, and mix them into `history`."""
    width, scale = picture.shape[2], f32(1 / gain)
    share = np.empty((1, width), f32)
    for y in range(start, stop):
        stretch_row(filtered_shares, y, share)
        for c in range(3):
            for x in range(width):
                value = _to_linear(picture[c, y, x], scale)
                picture[c, y, x] = value
                history[c, y, x] += share[0, x] * (value - history[c, y, x])


@kernel
def unbin(picture: Plane, gain: np.float32, frame: Plane, start: int, stop: int) -> None:
    """Fill rows of the linear `frame` from a companded, binned `picture`."""
    width, scale = frame.shape[2], f32(1 / gain)
    row = np.empty((3, width), f32)
    for y in range(start, stop):
        enlarge_row(picture, y, row)
        for c in range(3):
            for x in range(width):
                frame[c, y, x] = _to_linear(row[c, x], scale)
