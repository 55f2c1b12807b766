"""Works out a foreign file's black and white levels."""

import math
from collections.abc import Callable

import cv2
import numpy as np

from icmos_app.errors import InputError
from icmos_app.readers.base import Stack
from icmos_drivers.field import Levels

SENSOR_DEPTHS = range(8, 65, 2)
DEAD_PIXEL_SHARE = 1e-3
BRIGHTEST_UNIT_FLOAT = 32  # white is 1 in such files, but noise and flashes reach far past it
SAMPLED_PLANES = 12
BLOCK_PX = 16
HIGHEST_PEDESTAL = 0.3  # of white


def choose_levels(
    stack: Stack, black: float | None, white: float | None, tell: Callable[[str], None]
) -> Levels:
    """Use the levels given, and estimate, and `tell` of, any that is not."""
    if not all(math.isfinite(level) for level in (black, white) if level is not None):
        raise InputError("The black and white levels must be finite numbers.")
    notes = []
    if white is None:
        white = _white_from_depth(stack)
        notes.append(f"Taking {white:g} as white, from the bit depth in use; --white sets it.")
    if black is None:
        black = _estimate_black(stack, white)
        notes.append(f"Estimating black as {black:g}, from the darkest area; --black sets it.")
    if black >= white:
        raise InputError(f"The black level ({black:g}) must be below the white level ({white:g}).")
    for note in notes:
        tell(note)
    return Levels(black, white)


def _white_from_depth(stack: Stack) -> float:
    """Cameras store 10 or 12 bits in 16, so the depth is the least that holds every pixel."""
    if stack.bits or stack.dtype == np.uint8:
        return float(2 ** (stack.bits or 8) - 1)
    # Cameras mark dead pixels with the type's top value, which says nothing of the depth.
    top = np.inf if stack.dtype.kind == "f" else np.iinfo(stack.dtype).max
    brightest, has_top = 0.0, False
    for plane in map(stack.read, range(stack.count)):
        if (highest := plane.max()) == top:
            highest, has_top = plane.max(where=plane != top, initial=0), True
            if np.count_nonzero(plane == top) > DEAD_PIXEL_SHARE * plane.size + 1:
                return float(top)
        brightest = max(brightest, float(highest))
    if stack.dtype.kind == "f" and brightest < BRIGHTEST_UNIT_FLOAT:
        return 1.0
    if has_top and brightest > top / 4:
        return float(top)
    return float(next((2**bits - 1 for bits in SENSOR_DEPTHS if 2**bits > brightest), brightest))


def _estimate_black(stack: Stack, white: float) -> float:
    """The darkest block's mean, unless that is more likely part of the scene than a pedestal."""
    size = (max(1, stack.width // BLOCK_PX), max(1, stack.height // BLOCK_PX))
    sampled = np.unique(np.linspace(0, stack.count - 1, SAMPLED_PLANES).astype(int))
    blocks = np.array(
        [
            cv2.resize(stack.read(i).astype(np.float32), size, interpolation=cv2.INTER_AREA)
            for i in sampled
        ]
    )
    darkest = float(blocks.min())
    # A pedestal is the same in every colour, and a scene that shows it has brighter parts too.
    shared = blocks.min(axis=(1, 2)).max() - darkest < 0.02 * white
    if not (shared and 0 < darkest < min(HIGHEST_PEDESTAL * white, blocks.max() / 1.5)):
        return 0.0
    return float(f"{darkest:.3g}")
