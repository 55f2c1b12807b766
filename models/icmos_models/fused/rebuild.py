"""Applies the predicted kernels: blends the taps, then filters each octave of detail."""

import numpy as np

from icmos_models import layout
from icmos_models.fused.rows import clamp, compand, f32, halve, kernel, sample_taps_row, stretch_row
from icmos_models.layout import Plane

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
    share = np.empty((6, width), f32)
    taps = np.empty((7, width), f32)
    full = levels[0]
    for strip in range(start, stop):
        for y in range(STRIP * strip, STRIP * (strip + 1)):
            stretch_row(offsets, y, offset)
            stretch_row(shares[:6], y, share)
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
    filtered_shares: Plane,
    picture: Plane,
    history: Plane,
    start: int,
    stop: int,
) -> None:
    """Fill rows of `picture` with the coarser picture plus this level's filtered detail.

    If `linear_scale` is not zero the result is final: limited, expanded and scaled by it,
    and mixed into `history`.
    """
    width = level.shape[2]
    # Rings of rows. Swapping arrays instead would hide their layout from the vectoriser.
    weight_rows, details = np.empty((2, len(weights), width), f32), np.empty((2, 3, width), f32)
    luminances = np.zeros((3, width + 2), f32)
    share = np.empty((1, width), f32)
    base, smoothed = np.empty((3, width), f32), np.empty(width, f32)
    for y in range(start - 2, stop):
        above, here, below = luminances[(y + 2) % 3], luminances[y % 3], luminances[(y + 1) % 3]
        weight, detail, coming = weight_rows[y % 2], details[y % 2], (y + 1) % 2
        _split_row(level, coarser, weights, y + 1, weight_rows[coming], details[coming], below)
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
        if linear_scale != 0:
            stretch_row(filtered_shares, y, share)
            for c in range(3):
                for x in range(width):
                    mean = level[c, y, x]
                    mean *= (abs(mean) + f32(2 * layout.KNEE)) * linear_scale
                    history[c, y, x] = mean + share[0, x] * (picture[c, y, x] - mean)


@kernel
def add_residual(residual: Plane, picture: Plane, start: int, stop: int) -> None:
    """Add each cell's 2x2 values to rows of the half-resolution `picture`."""
    for c in range(3):
        for y in range(start, stop):
            channel = 4 * c + 2 * (y % 2)
            for x in range(residual.shape[2]):
                picture[c, y, 2 * x] += residual[channel, y // 2, x]
                picture[c, y, 2 * x + 1] += residual[channel + 1, y // 2, x]
