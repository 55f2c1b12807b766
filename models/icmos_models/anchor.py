"""Holds a still scene to the plain mean of its raw fields, whatever the networks make of it.

What a frame lacks beside the new fields is mostly noise or fringes, and so is what it lacks beside
the mean of the earlier ones. Where the two agree it is neither: it is scenery, and is put back.
"""

import cv2
import numpy as np

from icmos_models.fused.rows import f32, kernel, stretch_row
from icmos_models.layout import Plane

CELL = 8  # pixels a side; each is judged with its neighbours
LONGEST_MEAN, LONGEST_JUDGED = 24, 6  # cycles
# By chance, one cycle of a soft tube's noise agrees a third as well as this.
CHANCE_CORRELATION = 0.7
# The share of the mean's extra detail that the fields must bear out. Slow motion gives a quarter.
DOUBTFUL, SURE = 0.35, 0.7


class Anchor:
    def __init__(self, height: int, width: int) -> None:
        self._mean, self._cycles = np.zeros((3, height, width), f32), 0
        self._judged = np.zeros((3, 3, height // CELL, width // CELL), f32)

    def restore(self, fields: Plane, frame: Plane) -> None:
        """Change `frame` in place. Both are (3, height, width), in multiples of `CELL`."""
        earlier, self._cycles = self._cycles, self._cycles + 1
        sums = _compare(fields, frame, self._mean, f32(1 / min(self._cycles, LONGEST_MEAN)))
        if not earlier:
            return
        for plane in sums.reshape(-1, *sums.shape[2:]):
            cv2.blur(plane, (3, 3), plane)
        self._judged += (sums - self._judged) / f32(min(earlier, LONGEST_JUDGED))
        chance = CHANCE_CORRELATION / min(earlier, 2 * LONGEST_JUDGED - 1) ** 0.5
        _mix(self._mean, _shares(sums, self._judged, f32(chance)), frame)


@kernel
def _compare(fields: Plane, frame: Plane, mean: Plane, weight: np.float32) -> Plane:
    """For each colour and cell: the sums of the product and the squares of what `frame` lacks.

    The same pass gives the fields their `weight` in `mean`.
    """
    _, height, width = fields.shape
    sums, strip = np.empty((3, 3, height // CELL, width // CELL), f32), np.empty((3, width), f32)
    for c in range(3):
        for row in range(height // CELL):
            strip[:] = 0
            for y in range(CELL * row, CELL * (row + 1)):
                for x in range(width if y % CELL in (0, 3, 6) else 0):
                    now, before = fields[c, y, x] - frame[c, y, x], mean[c, y, x] - frame[c, y, x]
                    strip[0, x] += now * before
                    strip[1, x] += before * before
                    strip[2, x] += now * now
                for x in range(width):
                    mean[c, y, x] += weight * (fields[c, y, x] - mean[c, y, x])
            for term in range(3):
                for column in range(width // CELL):
                    total = f32(1e-20)
                    for x in range(CELL):
                        total += strip[term, CELL * column + x]
                    sums[term, c, row, column] = total
    return sums


@kernel
def _shares(newest: Plane, judged: Plane, chance: np.float32) -> Plane:
    """The newest cycle has a veto, so that a change shows at once."""
    shares = np.empty(newest.shape[1:], f32)
    for c in range(3):
        for y in range(shares.shape[1]):
            for x in range(shares.shape[2]):
                product, before, now = judged[0, c, y, x], judged[1, c, y, x], judged[2, c, y, x]
                borne_out = min(product / before, newest[0, c, y, x] / newest[1, c, y, x] + 0.1)
                beyond_chance = 4 * (product / (np.sqrt(before) * np.sqrt(now) * chance) - 1)
                share = min((borne_out - DOUBTFUL) / (SURE - DOUBTFUL), beyond_chance)
                shares[c, y, x] = min(share, 1) if share > 0 else 0
    return shares


@kernel
def _mix(mean: Plane, shares: Plane, frame: Plane) -> None:
    _, height, width = frame.shape
    share = np.empty((1, width), f32)
    for c in range(3):
        for row in range(height // CELL):
            if shares[c, max(row - 1, 0) : row + 2].any():
                for y in range(CELL * row, CELL * (row + 1)):
                    stretch_row(shares[c : c + 1], y, share)
                    for x in range(width):
                        frame[c, y, x] += share[0, x] * (mean[c, y, x] - frame[c, y, x])
