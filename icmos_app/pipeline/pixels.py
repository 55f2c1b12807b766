"""Recolours linear frames and packs them for the screen or a file, in one pass each."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from icmos_app.pipeline.colour import IDENTITY
from icmos_models.layout import GAMMA, Plane

# Tone tables are indexed by the square root of the light, which leaves no steps near black.
_STEPS = 4095


@dataclass(frozen=True, slots=True)
class Tone:
    """Levels and gamma, on top of the display's encoding."""

    black: int = 0
    white: int = 255
    gamma: float = 1.0  # above 1 lifts the shadows


PLAIN_TONE = Tone()


def to_screen(
    frame: Plane,
    gain: float,
    out: NDArray[np.uint32],
    columns: range,
    matrix: Plane = IDENTITY,
    tone: Tone = PLAIN_TONE,
) -> None:
    """Brighten and gamma-encode some columns into `out`, as 0xffRRGGBB."""
    scaled = (gain * matrix).astype(np.float32)
    _to_screen(_plain(frame), scaled, _table(tone), out, columns.start, columns.stop)


def to_16_bit(frame: Plane, matrix: Plane = IDENTITY) -> NDArray[np.uint16]:
    """Return (height, width, 3), still linear, with white at 65535."""
    out = np.empty((*frame.shape[1:], 3), np.uint16)
    _to_16_bit(_plain(frame), matrix, out.reshape(len(out), -1))
    return out


def unpacked(pixels: NDArray[np.uint32]) -> NDArray[np.uint8]:
    """From 0xffRRGGBB to (height, width, 3) RGB."""
    return np.asarray(cv2.cvtColor(pixels[..., None].view(np.uint8), cv2.COLOR_BGRA2RGB), np.uint8)


def packed(rgb: NDArray[np.uint8]) -> NDArray[np.uint32]:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA).view(np.uint32)[..., 0]


@lru_cache(maxsize=2)
def _table(tone: Tone) -> NDArray[np.uint32]:
    encoded = 255 * np.linspace(0, 1, _STEPS + 1) ** (2 / GAMMA)
    levelled = ((encoded - tone.black) / max(tone.white - tone.black, 1)).clip(0, 1)
    return np.asarray((255 * levelled ** (1 / tone.gamma)).round(), np.uint32)


def _plain(frame: Plane) -> Plane:
    """One array type for every caller, so that numba compiles each kernel once."""
    view = np.ascontiguousarray(frame).view()
    view.flags.writeable = False
    return view


@njit(cache=True, nogil=True, fastmath={"nsz", "contract"})
def _mix_row(frame: Plane, y: int, start: int, weights: Plane, out: Plane) -> None:
    """One colour of part of a row, clipped to [0, 1]."""
    red, green, blue = frame[0, y, start:], frame[1, y, start:], frame[2, y, start:]
    of_red, of_green, of_blue = weights[0], weights[1], weights[2]
    for x in range(len(out)):
        value = of_red * red[x] + of_green * green[x] + of_blue * blue[x]
        value = value if value > 0 else np.float32(0)
        out[x] = value if value < 1 else np.float32(1)


@njit(cache=True, nogil=True)
def _to_screen(
    frame: Plane,
    matrix: Plane,
    table: NDArray[np.uint32],
    out: NDArray[np.uint32],
    start: int,
    stop: int,
) -> None:
    light, steps = np.empty(stop - start, np.float32), np.empty((3, stop - start), np.uint32)
    for y in range(frame.shape[1]):
        for c in range(3):
            _mix_row(frame, y, start, matrix[c], light)
            for x in range(len(light)):
                steps[c, x] = np.int32(np.sqrt(light[x]) * np.float32(_STEPS) + np.float32(0.5))
        row = out[y, start:]
        for x in range(len(light)):
            red, green, blue = table[steps[0, x]], table[steps[1, x]], table[steps[2, x]]
            row[x] = 0xFF000000 | red << 16 | green << 8 | blue


@njit(cache=True, nogil=True)
def _to_16_bit(frame: Plane, matrix: Plane, out: NDArray[np.uint16]) -> None:
    light = np.empty((3, frame.shape[2]), np.float32)
    for y in range(frame.shape[1]):
        for c in range(3):
            _mix_row(frame, y, 0, matrix[c], light[c])
        for x in range(frame.shape[2]):
            for c in range(3):
                out[y, 3 * x + c] = np.int32(light[c, x] * np.float32(65535) + np.float32(0.5))
