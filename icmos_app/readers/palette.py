"""A palette either holds a picture's colours, or is a way to display counts."""

import numpy as np
from numpy.typing import NDArray

RAMP_COLOURS = 32  # at least
RAMP_STEP = 16  # at most, of 255, between most neighbouring entries


def lookup_for(palette: NDArray[np.uint8]) -> NDArray[np.uint8] | None:
    """From (entries, 3) to (1 or 3 planes, 256), or to None if the stored values are the counts."""
    steps = np.diff(palette.astype(int), axis=0)
    is_grey = bool((palette == palette[:, :1]).all())
    is_ramp = (
        len(np.unique(palette, axis=0)) >= RAMP_COLOURS
        and np.percentile(np.abs(steps).max(axis=1), 95) <= RAMP_STEP
    )
    if is_ramp and (not is_grey or (len(palette) == 256 and (steps >= 0).all())):
        return None
    return np.pad(palette, ((0, 256 - len(palette)), (0, 0))).T[: 1 if is_grey else 3]
