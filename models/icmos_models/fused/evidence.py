"""Gathers the alignment network's input, as `training.alignment.Evidence` lists it."""

import numpy as np

from icmos_models.fused.rows import compand, f32, inlined, kernel, sample_row, stretch_row
from icmos_models.layout import CELL, OFFSET_CHANNELS, Plane

TEXTURE, ERRORS, OTHER_ERRORS, LIGHT = 10, 16, 21, 26  # first channels


@inlined
def _pool(sums: Plane, evidence: Plane, first: int, row: int) -> None:
    """`sums` are over a cell's rows."""
    for c in range(len(sums)):
        for x in range(evidence.shape[2]):
            total = sums[c, 4 * x] + sums[c, 4 * x + 1] + sums[c, 4 * x + 2] + sums[c, 4 * x + 3]
            evidence[first + c, row, x] = total * f32(1 / CELL**2)


@kernel
def align(
    fields: Plane,
    steady: Plane,
    history: Plane,
    priors: Plane,
    gain: np.float32,
    aligned: Plane,
    evidence: Plane,
    start: int,
    stop: int,
) -> None:
    """For rows of cells, fill `aligned` with the fields and the history as the priors move them.

    It also fills in the evidence that needs no neighbouring rows.
    """
    width = fields.shape[2]
    flows, taps = np.empty((OFFSET_CHANNELS, width), f32), np.empty((6, width), f32)
    sums = np.empty((11, width), f32)
    for row in range(start, stop):
        sums[:] = 0
        for y in range(CELL * row, CELL * (row + 1)):
            stretch_row(priors[:OFFSET_CHANNELS], y, flows)
            sample_row(fields[:1], y, flows[:2], 1.0, taps[:1])
            sample_row(fields[2:], y, flows[2:4], 1.0, taps[2:3])
            sample_row(history, y, flows[4:], 1.0, taps[3:])
            for x in range(width):
                taps[1, x] = fields[1, y, x]
            for c in range(6):
                for x in range(width):
                    light = compand(gain * taps[c, x])
                    aligned[c, y, x] = light
                    sums[5 + c, x] += light
            for c in range(3):
                for x in range(width):
                    error = compand(gain * fields[c, y, x]) - compand(gain * history[c, y, x])
                    sums[c, x] += error * error
            for c in range(2):
                for x in range(width):
                    error = compand(gain * steady[c, y, x]) - aligned[3 + 2 * c, y, x]
                    sums[3 + c, x] += error * error
        _pool(sums, evidence, OTHER_ERRORS, row)


@kernel
def _pairs_row(aligned: Plane, evidence: Plane, y: int, guides: Plane, errors: Plane) -> None:
    """The five pairs' errors, and the pictures whose slopes count, padded at each end."""
    width = aligned.shape[2]
    stretch_row(evidence[LIGHT : LIGHT + 3], y, errors[:3])
    for c in range(2):
        for x in range(width):
            side = aligned[2 * c, y, x] - errors[2 * c, x]
            middle = aligned[1, y, x] - errors[1, x]
            errors[3 + c, x], guides[3 + c, x + 1] = side - middle, f32(0.5) * (side + middle)
    for c in range(3):
        for x in range(width):
            moved = aligned[3 + c, y, x]
            errors[c, x], guides[c, x + 1] = aligned[c, y, x] - moved, moved
    for pair in range(5):
        guides[pair, 0], guides[pair, width + 1] = guides[pair, 1], guides[pair, width]


@kernel
def compare(aligned: Plane, evidence: Plane, start: int, stop: int) -> None:
    """Fill in the rest of the evidence, once `align` has done every row."""
    _, height, width = aligned.shape
    guides, errors = np.empty((3, 5, width + 2), f32), np.empty((3, 5, width), f32)
    sums, slopes = np.zeros((OTHER_ERRORS, width), f32), np.empty((2, width), f32)
    for y in range(CELL * start - 2, CELL * stop):
        above, here, below = guides[(y + 2) % 3], guides[y % 3], guides[(y + 1) % 3]
        _pairs_row(aligned, evidence, min(max(y + 1, 0), height - 1), below, errors[(y + 1) % 3])
        if y < CELL * start:
            continue
        error = errors[y % 3]
        for pair in range(5):
            kind, share = TEXTURE + pair // 3, f32(1 / (3 - pair // 3))
            for x in range(width):
                slopes[0, x] = f32(0.5) * (here[pair, x + 2] - here[pair, x])
            for x in range(width):
                slopes[1, x] = f32(0.5) * (below[pair, x + 1] - above[pair, x + 1])
            for axis in range(2):
                for x in range(width):
                    sums[5 * axis + pair, x] += error[pair, x] * slopes[axis, x]
            for term in range(3):
                for x in range(width):
                    product = slopes[term // 2, x] * slopes[(term + 1) // 2, x]
                    sums[kind + 2 * term, x] += share * product
            for x in range(width):
                sums[ERRORS + pair, x] += error[pair, x] * error[pair, x]
        if y % CELL == CELL - 1:
            _pool(sums, evidence, 0, y // CELL)
            sums[:] = 0
