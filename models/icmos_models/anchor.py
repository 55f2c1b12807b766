"""Holds a still scene to the plain mean of its raw fields, whatever the networks make of it.

What a frame lacks beside the new fields is mostly noise, and so is what it lacks beside the mean
of the earlier ones. Where the two agree, and nothing moves, it is scenery, and is put back.
"""

import cv2
import numpy as np

from icmos_models.fused.rows import f32, kernel, stretch_row
from icmos_models.layout import Plane

CELL, SAMPLED_ROWS = 8, (0, 3, 6)  # pixels a side; each is judged with its neighbours
LONGEST_MEAN, LONGEST_JUDGED = 24, 6  # cycles
# By chance, one cycle of a soft tube's noise agrees a third as well as this.
CHANCE_CORRELATION = 0.7
# The share of the mean's extra detail that the fields must bear out. Slow motion gives a fifth.
DOUBTFUL, SURE = 0.2, 0.5
# Something has moved where the frame follows this share of the fields' change, beyond what its
# noise explains, or where they change this many times more than they used to.
FOLLOWED, SUDDEN = 0.25, 3.0


class Anchor:
    def __init__(self, height: int, width: int) -> None:
        cells = (height // CELL, width // CELL)
        self._mean, self._cycles = np.zeros((3, height, width), f32), np.zeros(cells, f32)
        self._judged = np.zeros((3, 3, *cells), f32)

    def restore(self, fields: Plane, frame: Plane) -> None:
        """Change `frame` in place. Both are (3, height, width), in multiples of `CELL`."""
        sums = _compare(fields, frame, self._mean)
        for plane in sums.reshape(-1, *sums.shape[2:]):
            cv2.blur(plane, (3, 3), plane)
        shares = _judge(sums, self._judged, self._cycles)
        _mix(fields, np.reciprocal(self._cycles).repeat(CELL, axis=1), shares, self._mean, frame)


@kernel
def _compare(fields: Plane, frame: Plane, mean: Plane) -> Plane:
    """For each colour and cell, sums of what `frame` lacks: the product, then the two squares."""
    _, height, width = fields.shape
    sums, strip = np.empty((3, 3, height // CELL, width // CELL), f32), np.empty((3, width), f32)
    for c in range(3):
        for row in range(height // CELL):
            strip[:] = 0
            for dy in SAMPLED_ROWS:
                y = CELL * row + dy
                for x in range(width):
                    now, before = fields[c, y, x] - frame[c, y, x], mean[c, y, x] - frame[c, y, x]
                    strip[0, x] += now * before
                    strip[1, x] += before * before
                    strip[2, x] += now * now
            for term in range(3):
                for column in range(width // CELL):
                    total = f32(1e-20)
                    for x in range(CELL):
                        total += strip[term, CELL * column + x]
                    sums[term, c, row, column] = total
    return sums


@kernel
def _change(sums: Plane, c: int, y: int, x: int) -> float:
    """From the mean to the fields, squared, with an allowance for rounding."""
    return float(1.01 * sums[1, c, y, x] + sums[2, c, y, x] - 2 * sums[0, c, y, x])


@kernel
def _judge(newest: Plane, judged: Plane, cycles: Plane) -> Plane:
    """The mean's share of each cell, after two still cycles. It updates the other two."""
    shares = np.zeros(newest.shape[1:], f32)
    for y in range(cycles.shape[0]):
        for x in range(cycles.shape[1]):
            count, moved = cycles[y, x], False
            for c in range(3):
                change, followed = _change(newest, c, y, x), newest[1, c, y, x] - newest[0, c, y, x]
                least = max((FOLLOWED + 1 / (count + 1)) * change, newest[1, c, y, x] / 2)
                moved |= followed > least
                moved |= count > 1 and change > SUDDEN * _change(judged, c, y, x)
            cycles[y, x] = 1 if moved else min(count + 1, LONGEST_MEAN)
            if moved or not count:
                continue
            chance = CHANCE_CORRELATION / np.sqrt(min(count, 2 * LONGEST_JUDGED - 1))
            for c in range(3):
                for term in range(3):
                    step = newest[term, c, y, x] - judged[term, c, y, x]
                    judged[term, c, y, x] += step / min(count, LONGEST_JUDGED)
                product, before, now = judged[0, c, y, x], judged[1, c, y, x], judged[2, c, y, x]
                borne_out = min(product / before, newest[0, c, y, x] / newest[1, c, y, x] + 0.1)
                beyond_chance = 4 * (product / (np.sqrt(before) * np.sqrt(now) * chance) - 1)
                share = min((borne_out - DOUBTFUL) / (SURE - DOUBTFUL), beyond_chance)
                shares[c, y, x] = min(share, 1) if share > 0 and count > 1 else 0
    return shares


@kernel
def _mix(fields: Plane, weights: Plane, shares: Plane, mean: Plane, frame: Plane) -> None:
    """Give the fields their `weights` in the mean, and the mean its `shares` of the frame."""
    _, height, width = frame.shape
    share = np.empty((1, width), f32)
    for c in range(3):
        for row in range(height // CELL):
            restored = shares[c, max(row - 1, 0) : row + 2].any()
            for y in range(CELL * row, CELL * (row + 1)):
                for x in range(width):
                    mean[c, y, x] += weights[row, x] * (fields[c, y, x] - mean[c, y, x])
                if restored:
                    stretch_row(shares[c : c + 1], y, share)
                    for x in range(width):
                        frame[c, y, x] += share[0, x] * (mean[c, y, x] - frame[c, y, x])
