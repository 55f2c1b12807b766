"""Takes numbers from a header's entries, which may be missing or nonsense."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from icmos_app.readers.plane_table import Ints

LONGEST_S = 4e9  # so that any two times in nanoseconds differ by what 64 bits hold


def finite(value: Any) -> float | None:
    """A header's entry, if it is a finite number. A bad one is no reason to refuse the pixels."""
    try:
        return float(value) if math.isfinite(float(value)) else None
    except (TypeError, ValueError, OverflowError):
        return None


def ratio(over: Any, under: Any) -> float | None:
    """Of two entries, if both are above zero."""
    top, bottom = finite(over) or 0, finite(under) or 0
    return top / bottom if top > 0 and bottom > 0 else None


def bits_of_maximum(maximum: Any) -> int | None:
    """Some programs store the brightest pixel as the maximum, so only 2**n - 1 states a depth."""
    return next((bits for bits in range(8, 33) if finite(maximum) == 2**bits - 1), None)


def nanoseconds(seconds: Sequence[float | None] | NDArray[np.floating]) -> Ints | None:
    """Times for `Stack.times_ns`, unless one is missing."""
    times = np.array(seconds, np.float64)
    if not (np.abs(times) < LONGEST_S).all():
        return None
    return np.asarray(np.rint(times * 1e6), np.int64) * 1000  # a float's error is no finer tick
