"""What a rig delivers."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray


class Colour(IntEnum):
    """In the order that the filter steps through them."""

    RED = 0
    GREEN = 1
    BLUE = 2


@dataclass(frozen=True, slots=True)
class Levels:
    """Sensor counts for no light and for full scale."""

    black: float
    white: float


@dataclass(frozen=True, slots=True)
class Field:
    """One exposure through one colour of the filter."""

    pixels: NDArray[np.number]  # (height, width); our own copy, never a driver's buffer
    colour: Colour  # the filter's confirmed state during the exposure
    counter: int  # one per filter step, so a lost field leaves a gap
    levels: Levels
    arrived_s: float  # on the `time.monotonic` clock
    lux: float | None = None  # the lamp's setting, where there is a lamp
