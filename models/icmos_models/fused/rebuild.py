"""Applies the predicted kernels: blends the taps, then filters each octave of detail."""

import numpy as np

from icmos_models import layout
from icmos_models.fused.rows import clamp, compand, f32, halve, kernel, sample_taps_row, stretch_row
from icmos_models.priors import Plane

STRIP = layout.SIZE_MULTIPLE


@kernel
def blend(
    fields: Plane,
    previous: Plane,
    offsets: Plane,
    shares: Plane,
    gain: np.float32,
    levels: tuple[Plane, ...],
    start: int,
    stop: int,
) -> None:
    """Fill strips `start` to `stop` of the companded pyramid `levels`, finest first."""
    width = fields.shape[2]
    offset = np.empty((len(offsets), width), f32)
    share = np.empty((len(shares), width), f32)
    taps = np.empty((7, width), f32)
    full = levels[0]
    for strip in range(start, stop):
        for y in range(STRIP * strip, STRIP * (strip + 1)):
            stretch_row(offsets, y, offset)
            stretch_row(shares, y, share)
            sample_taps_row(fields, previous, y, offset, 1.0, taps)
            for c in range(3):
                for x in range(width):
                    still = previous[c, y, x]
                    taps[4 + c, x] = still + share[5, x] * (taps[4 + c, x] - still)
            for c in (0, 2):  # conveniently also the index of that colour's first tap
                for x in range(width):
                    past = taps[4 + c, x]
                    news = share[c, x] * (taps[c, x] - past) + share[c + 1, x] * (
                        taps[c + 1, x] - past
                    )
                    full[c, y, x] = gain * (past + news)
            for x in range(width):
                full[1, y, x] = gain * (taps[5, x] + share[4, x] * (fields[1, y, x] - taps[5, x]))

        for index in range(len(levels)):
            level, rows = levels[index], STRIP >> index
            if index + 1 < len(levels):
                halve(level, levels[index + 1], strip * rows // 2, (strip + 1) * rows // 2)
            for c in range(3):
                for y in range(strip * rows, (strip + 1) * rows):
                    for x in range(level.shape[2]):
                        level[c, y, x] = compand(level[c, y, x])


@kernel
def _split_row(
    level: Plane,
    coarser: Plane,
    weights: Plane,
    y: int,
    weight: Plane,
    detail: Plane,
    luminance: Plane,
) -> None:
    """Work out row `y`'s weights and detail, and its luminance, which has a zero at each end."""
    if not 0 <= y < level.shape[1]:
        luminance[:] = 0
        return
    stretch_row(weights, y, weight)
    stretch_row(coarser, y, detail)
    for c in range(3):
        for x in range(level.shape[2]):
            detail[c, x] = level[c, y, x] - detail[c, x]
    for x in range(level.shape[2]):
        luminance[x + 1] = (
            weight[0, x] * detail[0, x] + weight[1, x] * detail[1, x] + weight[2, x] * detail[2, x]
        )


@kernel
def add_band(
    level: Plane,
    coarser: Plane,
    coarser_picture: Plane,
    weights: Plane,
    linear_scale: np.float32,
    picture: Plane,
    start: int,
    stop: int,
) -> None:
    """Fill rows of `picture` with the coarser picture plus this level's filtered detail.

    If `linear_scale` is not zero the result is final: limited, expanded and scaled by it.
    """
    width = level.shape[2]
    weight, next_weight = np.empty((len(weights), width), f32), np.empty((len(weights), width), f32)
    detail, next_detail = np.empty((3, width), f32), np.empty((3, width), f32)
    above, here, below = (
        np.zeros(width + 2, f32),
        np.zeros(width + 2, f32),
        np.zeros(width + 2, f32),
    )
    base, smoothed = np.empty((3, width), f32), np.empty(width, f32)
    for y in range(start - 2, stop):
        above, here, below = here, below, above
        weight, next_weight, detail, next_detail = next_weight, weight, next_detail, detail
        _split_row(level, coarser, weights, y + 1, next_weight, next_detail, below)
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
        stretch_row(coarser_picture, y, base)
        for c in range(3):
            for x in range(width):
                value = (
                    base[c, x] + weight[3 + c, x] * detail[c, x] + weight[6 + c, x] * smoothed[x]
                )
                if linear_scale != 0:
                    value = clamp(value, f32(layout.FLOOR), f32(layout.CEILING))
                    value *= (abs(value) + f32(2 * layout.KNEE)) * linear_scale
                picture[c, y, x] = value


@kernel
def add_residual(residual: Plane, picture: Plane, start: int, stop: int) -> None:
    """Add each cell's 2x2 values to rows of the half-resolution `picture`."""
    for c in range(3):
        for y in range(start, stop):
            channel = 4 * c + 2 * (y % 2)
            for x in range(residual.shape[2]):
                picture[c, y, 2 * x] += residual[channel, y // 2, x]
                picture[c, y, 2 * x + 1] += residual[channel + 1, y // 2, x]
