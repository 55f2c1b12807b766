"""Finds the counts for no light from the noise, which scenery cannot imitate.

Photon noise grows in step with the light, so its variance lies on a line that meets zero at black.
Read noise lifts the line, so the result errs low, and never takes light away.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from icmos_app.readers.base import Planes

BLOCK_PX, SIDE_PX = 8, 768
GROUPS, FEWEST_BLOCKS = 24, 24  # the second is in a group
OUTLIER = 6  # times a group's median variance: a flash, or a moving edge
DARKEST_VARIANCE = 0.15  # of the brightest group's, at most, so that the line is not drawn far
WORST_MISFIT = 0.2  # of a typical group's variance
MOST_DOUBT = 0.02  # of the scene's range

Floats = NDArray[np.float64]


def black_from_noise(runs: Iterable[Sequence[Planes]], white: float) -> float | None:
    """Each run is three fields of one colour, in turn. None if the noise does not show it."""
    blocks = np.concatenate([np.empty((0, 3)), *(_blocks(run, white) for run in runs)])
    count = min(GROUPS, len(blocks) // FEWEST_BLOCKS)
    if count < 6:
        return None
    groups = np.array_split(blocks[np.argsort(blocks[:, 0], kind="stable"), 1:], count)
    kept = [group[group[:, 1] <= OUTLIER * np.median(group[:, 1])] for group in groups]
    means, variances = np.array([group.mean(axis=0) for group in kept]).T
    span = float(np.ptp(means))
    if not (span and variances.min() > 0 and variances[0] <= DARKEST_VARIANCE * variances.max()):
        return None
    light = (means - means[0]) / span
    if not ((light > 0.1) & (light < 0.7)).any():  # any two levels lie on a line
        return None
    weights = 1 / np.maximum(variances, 0.02 * variances.max())
    slope, at_darkest = np.polyfit(light, variances, 1, w=weights)
    misfit = np.abs((slope * light + at_darkest - variances) * weights)
    # Motion adds a variance that grows with the square of the light, which bends the line.
    _, bent_slope, bent_at_darkest = np.polyfit(light, variances, 2, w=weights)
    if min(slope, bent_slope) <= 0 or np.percentile(misfit, 75) > WORST_MISFIT:
        return None
    straight, bent = at_darkest / slope, bent_at_darkest / bent_slope
    if abs(straight - bent) > MOST_DOUBT or not 0.5 < bent_slope / slope < 2:
        return None
    black = float(means[0] - max(straight, bent, 0) * span)
    # What is small beside the way that the line was drawn may be only its error.
    return float(f"{black:.4g}") if black > 0.3 * means[0] else None


def _blocks(run: Sequence[Planes], white: float) -> Floats:
    """For each block that is not clipped: its brightness, its mean and its variance.

    The brightness is from a field of its own, or noise alone would sort a flat wall onto a line.
    """
    rows, columns = (min(side, SIDE_PX) // BLOCK_PX for side in run[0].shape)
    if not (rows and columns):
        return np.empty((0, 3))
    fields = np.stack([_spread(field, rows, columns) for field in run]).astype(np.float64)
    apart, first, second = fields
    found = [
        apart.mean(axis=1),
        (first + second).mean(axis=1) / 2,
        (first - second).var(axis=1) / 2,
    ]
    whole = (fields.max(axis=(0, 2)) < white) & (fields != 0).all(axis=(0, 2))
    return np.asarray(np.column_stack(found)[whole], np.float64)


def _spread(field: Planes, rows: int, columns: int) -> Planes:
    """(blocks, pixels), taken evenly from the whole field."""
    tops, lefts = (
        np.linspace(0, side - BLOCK_PX, n).astype(int)
        for side, n in zip(field.shape, (rows, columns), strict=True)
    )
    windows = np.lib.stride_tricks.sliding_window_view(field, (BLOCK_PX, BLOCK_PX))
    return np.asarray(windows[np.ix_(tops, lefts)].reshape(rows * columns, -1))
