"""Tells from the fields whether their finest octave holds anything.

An intensifier blurs its noise and its picture alike, and most leave that octave all but empty.
"""

import numpy as np

from icmos_models.fused.rows import enlarge_row, f32, kernel
from icmos_models.layout import Plane

TILE = 32  # pixels a side
# A tile's finest octave is in use if it has more energy than this share of the next one's,
# beside what the dimmest step that a screen shows would give.
LEAK, FAINTEST = 0.09, 0.008
PATIENCE = 8  # cycles for which it must stay empty, once it has been in use


class FinestOctave:
    def __init__(self) -> None:
        self._wait = 0

    def is_empty(self, fields: Plane, binned: Plane, gain: float) -> bool:
        finest, coarser = _energies(fields, binned) * f32(gain**2)
        in_use = (finest > LEAK * coarser + FAINTEST**2).any()
        self._wait = PATIENCE if in_use else max(0, self._wait - 1)
        return not self._wait


@kernel
def _energies(fields: Plane, binned: Plane) -> Plane:
    """Mean squares, for each colour and tile, of what binning loses and of its own finest steps."""
    _, height, width = fields.shape
    out = np.zeros((2, 3, height // TILE, width // TILE), f32)
    enlarged, sums = np.empty((3, width), f32), np.empty((2, 3, width), f32)
    for tile in range(height // TILE):
        sums[:] = 0
        for y in range(TILE * tile, TILE * (tile + 1), 3):  # odd and even rows both count
            enlarge_row(binned, y, enlarged)
            row, next_row = y // 2, (y // 2) ^ 1
            for c in range(3):
                for x in range(width):
                    sums[0, c, x] += (fields[c, y, x] - enlarged[c, x]) ** 2
                for x in range(width // 2 - 1):
                    across = binned[c, row, x + 1] - binned[c, row, x]
                    down = binned[c, next_row, x] - binned[c, row, x]
                    sums[1, c, 2 * x] += across * across + down * down
        for term in range(2):
            for c in range(3):
                for x in range(width):
                    out[term, c, tile, x // TILE] += sums[term, c, x]
    out /= f32(TILE * (TILE // 3 + 1))
    return out
