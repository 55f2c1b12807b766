"""Packs linear (3, height, width) frames for the screen and for files, in one pass each."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from icmos_app.lab.metrics import GAMMA
from icmos_models.priors import Plane

# Indexed by the square root of the light, which leaves no visible steps near black.
_STEPS = 1023
_ENCODED = (255 * np.linspace(0, 1, _STEPS + 1) ** (2 / GAMMA)).round().astype(np.uint32)


def to_screen(frame: Plane, gain: float, out: NDArray[np.uint32], columns: range) -> None:
    """Brighten and gamma-encode some columns into `out`, as 0xffRRGGBB."""
    _to_screen(_plain(frame), np.float32(gain), out, columns.start, columns.stop)


def to_16_bit(frame: Plane) -> NDArray[np.uint16]:
    """Return (height, width, 3), still linear, with white at 65535."""
    out = np.empty((*frame.shape[1:], 3), np.uint16)
    _to_16_bit(_plain(frame).reshape(3, -1), out.ravel())
    return out


def _plain(frame: Plane) -> Plane:
    """One array type for every caller, so that numba compiles each kernel once."""
    view = np.ascontiguousarray(frame).view()
    view.flags.writeable = False
    return view


@njit(cache=True, nogil=True, fastmath={"nsz", "contract"})
def _unit(value: np.float32) -> np.float32:
    value = value if value > 0 else np.float32(0)
    return value if value < 1 else np.float32(1)


@njit(cache=True, nogil=True)
def _to_screen(
    frame: Plane, gain: np.float32, out: NDArray[np.uint32], start: int, stop: int
) -> None:
    steps = np.empty((3, frame.shape[2]), np.uint32)
    for y in range(frame.shape[1]):
        for c in range(3):
            for x in range(frame.shape[2]):
                root = np.sqrt(_unit(gain * frame[c, y, x]))
                steps[c, x] = np.int32(root * np.float32(_STEPS) + np.float32(0.5))
        for x in range(max(start, 0), stop):
            red, green, blue = _ENCODED[steps[0, x]], _ENCODED[steps[1, x]], _ENCODED[steps[2, x]]
            out[y, x] = 0xFF000000 | red << 16 | green << 8 | blue


@njit(cache=True, nogil=True)
def _to_16_bit(planes: Plane, out: NDArray[np.uint16]) -> None:
    for i in range(planes.shape[1]):
        for c in range(3):
            out[3 * i + c] = np.int32(_unit(planes[c, i]) * np.float32(65535) + np.float32(0.5))
