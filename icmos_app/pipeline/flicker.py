"""Evens out the flicker of mains lamps, which would give every frame another colour cast.

Flicker scales a whole field by one factor or, through a rolling shutter, by one wave down its
rows. Each place follows by the share of its light that is the lamps'. Only what fits that pattern
over much of the picture is removed. Motion does not fit, nor does a lamp that blinks.
"""

from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np
from numba import njit
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from icmos_drivers.field import Field
from icmos_models.layout import Plane

BLOCKS, SMALLEST_BLOCK_PX, SAMPLED_ROWS = 32, 2, 256  # along a side
ROWS, COLUMNS = 16, 8  # of cells; each is the median of its blocks, so small things do not count
WAVES = np.array([0, 0.3, 0.6, 0.9, 1.2, 1.5, 2, 2.5])  # periods, from the top row to the bottom
WAVE_HANDICAP = 0.8  # a wave has twice the freedom to fit by chance
KEPT_CYCLES, JUDGED_CYCLES, FEWEST_CYCLES = 32, 12, 5
DARKEST = 1e-4  # of white
LEAST_CAST = 0.045  # in the logarithm of the light, as are all changes here
FITTING = 0.7  # the share of a cell's casts that flicker must explain
MOST_LEFT = 0.2  # of a cast that fits; a cut leaves more
AGAINST = 3  # cells that one cancels, if it does just the opposite
LARGEST_SHARE = 1.5
SWING_CYCLES, SWITCHED = 8, 1.5  # the second is in swings
LEAST_QUICKNESS = 0.45  # the share of the changes in which a cycle's colours disagree
WIDEST_SWING, MOST_UNEQUAL = 1.1, 2.0  # threefold; between two colours' variances
FLAT = 0.12  # of the swing, between two fields in which a blinking lamp stays as it is
# Each pair is the limit for starting, and then for going on.
LEAST_AREA = (0.3, 0.15)  # of the picture
LEAST_STEADINESS = (0.5, 0.2)  # the median cycle's cast, beside the mean one's
MOST_FLAT = (0.3, 0.45)  # the share of fields that are like the one before
LEAST_HALFWAY = (0.25, 0.1)  # the share that are far from both the brightest and the darkest

_PHASES = 2 * np.pi * WAVES[:, None] * np.linspace(-0.5, 0.5, ROWS)
_SHAPES = np.stack([np.cos(_PHASES), np.sin(_PHASES)], axis=-1).astype(np.float32)


class FlickerEvener:
    """For cycles of one size, taken with the same settings."""

    def __init__(self) -> None:
        self._active = False
        self._last: Plane | None = None
        # Each is (3, rows, columns), in time order: the change since the last cycle.
        self._blocks = deque[Plane](maxlen=JUDGED_CYCLES)
        self._cells = deque[Plane](maxlen=KEPT_CYCLES)

    def even_out(self, planes: Plane, fields: Sequence[Field]) -> Plane | None:
        """A copy of `planes`, (3, height, width) in linear light; None if there is no flicker."""
        if min(planes.shape[1:]) < BLOCKS * SMALLEST_BLOCK_PX:
            return None
        self._note(np.stack([_log_blocks(planes[field.colour]) for field in fields]))
        excess = self._excess() if len(self._cells) >= FEWEST_CYCLES else None
        self._active = excess is not None
        if excess is None:
            return None
        evened = np.empty_like(planes)
        for field, gains in zip(fields, np.exp(-excess), strict=True):
            across = np.asarray(cv2.resize(gains, (planes.shape[2], BLOCKS)), np.float32)
            unclipped = field.pixels < field.levels.white
            _scale(planes[field.colour], across, unclipped, evened[field.colour])
        return evened

    def _note(self, light: Plane) -> None:
        last, self._last = self._last, light
        if last is not None:
            self._blocks.append(change := light - last)
            cells = change.reshape(3, ROWS, BLOCKS // ROWS, COLUMNS, -1).swapaxes(2, 3)
            ranked = np.sort(cells.reshape(3, ROWS, COLUMNS, -1))
            middle = ranked.shape[-1] // 2
            self._cells.append((ranked[..., middle - 1] + ranked[..., middle]) / 2)

    def _excess(self) -> Plane | None:
        """How far flicker has put the newest cycle's blocks above their mean light."""
        cells, limit = np.stack(self._cells), int(self._active)
        casts = _casts(cells[-JUDGED_CYCLES:])
        if ((casts**2).mean(axis=(0, 1)) > LEAST_CAST**2).mean() < LEAST_AREA[limit]:
            return None  # which spares a quiet scene the fit
        area, reader = _fit(casts)
        # A short history fits more easily by chance.
        if area < LEAST_AREA[limit] * max(1, JUDGED_CYCLES / len(cells)) ** 0.5:
            return None
        by_row = cells.reshape(len(cells), 3, -1) @ reader
        recent = by_row[-JUDGED_CYCLES:]
        if not _like_mains(recent, limit):
            return None
        levels = _unfaded(_levels(by_row)[-_since_switch(_strongest_levels(by_row)) :])
        if _holds_more_than_flicker(levels):
            return None
        above_mean = levels[-1] - np.log(np.exp(levels).mean(axis=0))
        by_block = above_mean.repeat(BLOCKS // ROWS, axis=1)[..., None]
        return np.asarray(self._shares(recent) * by_block, np.float32)

    def _shares(self, by_row: Plane) -> Plane:
        """How much of its row's flicker each block has."""
        casts = _casts(by_row).repeat(BLOCKS // ROWS, axis=2)[..., None]
        shares = (np.stack(self._blocks) * casts).sum(axis=(0, 1)) / (casts**2).sum(axis=(0, 1))
        return np.asarray(cv2.medianBlur(shares.astype(np.float32), 5)).clip(0, LARGEST_SHARE)


def _log_blocks(plane: Plane) -> Plane:
    sample = plane[:: max(1, len(plane) // SAMPLED_ROWS)]
    means = cv2.resize(sample, (BLOCKS, BLOCKS), interpolation=cv2.INTER_AREA)
    return np.asarray(np.log(np.fmin(np.fmax(means, DARKEST), 1 / DARKEST)), np.float32)


def _casts(changes: Plane) -> Plane:
    """What a cycle's three fields do not share. A fade has none, and motion has little."""
    return np.asarray(changes - changes.mean(axis=1, keepdims=True))


def _fit(casts: Plane) -> tuple[float, Plane]:
    """Fits each wave to (cycles, 3, rows, columns), and gives the best one's share of the picture.

    With it comes the matrix that turns a field's cells into the flicker of each row.
    """
    seen = casts.reshape(-1, ROWS, COLUMNS).swapaxes(0, 1)  # (rows, fields, columns)
    power = (seen**2).mean(axis=1) + LEAST_CAST**2 / 20
    shares = np.ones((len(WAVES), ROWS, COLUMNS), np.float32)
    weights = shares / (power + power.mean())  # so that the wildest motion does not lead
    for _ in range(3):
        pulls = weights * shares
        normal = _SHAPES.swapaxes(1, 2) @ ((pulls * shares).sum(axis=2, keepdims=True) * _SHAPES)
        spread = _SHAPES @ np.linalg.inv(normal + 1e-3 * np.eye(2, dtype=np.float32))
        spread = spread @ _SHAPES.swapaxes(1, 2)  # (waves, rows, rows)
        by_row = spread @ (seen @ pulls[..., None])[..., 0]  # (waves, rows, fields)
        together = (by_row[:, :, None] @ seen)[:, :, 0] / seen.shape[1]
        strengths = (by_row**2).mean(axis=2, keepdims=True) + 1e-9
        shares, explained = together.clip(0) / strengths, together**2 / strengths
        weights = (explained / power) ** 2 * (together > 0)
    # In a shaken picture, some places darken as others brighten, and any wave stands still.
    fitting = (explained > np.fmax(FITTING * power, power - MOST_LEFT**2)) & (power > LEAST_CAST**2)
    areas = (fitting * np.where(together > 0, 1, -AGAINST)).mean(axis=(1, 2))
    credit = np.where(WAVES, WAVE_HANDICAP, 1)
    credit *= strengths.min(axis=(1, 2)) > strengths.max(axis=(1, 2)) / 4
    best = (weights.sum(axis=(1, 2)) * credit).argmax()
    reader = (pulls[best, :, :, None] * spread[best, :, None]).reshape(-1, ROWS)
    # Scaled to the places that flicker most, so that no true share is far above 1.
    return float(areas[best] * credit[best]), reader * np.quantile(shares[best], 0.9)


def _like_mains(by_row: Plane, limit: int) -> bool:
    casts = (_casts(by_row) ** 2).sum(axis=(1, 2))
    if casts.sum() < LEAST_QUICKNESS * (by_row**2).sum():
        return False  # a fade, or a lamp that pulses slowly
    if np.median(casts) < LEAST_STEADINESS[limit] * casts.mean():
        return False  # a cut or a flash; the mains never rest
    return not _blinks(_strongest_levels(by_row), limit)


def _blinks(levels: Plane, limit: int) -> bool:
    """From (cycles, 3). A blinking lamp is on or off, and stays so for more than one field."""
    swings = np.ptp(levels, axis=0)
    coloured = swings > swings.max() / 4
    if coloured.sum() < 2:
        return True
    levels = np.where(coloured, (levels - levels.min(axis=0)) / np.fmax(swings, 1e-9), np.nan)
    steps = np.abs(np.diff(levels.ravel()))
    flat = (steps[~np.isnan(steps)] < FLAT).mean()
    halfway = (np.abs(levels[:, coloured] - 0.5) < 0.3).mean()
    two_levels = halfway < LEAST_HALFWAY[limit]
    return bool(flat > MOST_FLAT[limit] * (1 if two_levels else 2))


def _strongest_levels(by_row: Plane) -> Plane:
    return _levels(by_row[..., (by_row**2).sum(axis=(0, 1)).argmax()])


def _levels(changes: Plane) -> Plane:
    return np.cumsum(np.insert(changes, 0, 0, axis=0), axis=0)


def _since_switch(levels: Plane) -> int:
    """In cycles. Flicker keeps within its swing, so light that leaves it has really changed."""
    spells = sliding_window_view(levels, min(SWING_CYCLES, len(levels)), axis=0)
    swing = np.median(np.quantile(np.ptp(spells, axis=-1), 0.25, axis=0))
    ranges = np.maximum.accumulate(levels[::-1]) - np.minimum.accumulate(levels[::-1])
    return int((ranges.max(axis=1) <= SWITCHED * swing).sum())


def _unfaded(levels: Plane) -> Plane:
    """About their means, and less any steady fade, which is the scene's own."""
    ages = np.linspace(-1, 1, len(levels))[:, None, None]
    levels = levels - levels.mean(axis=0)
    return np.asarray(levels - ages * (ages * levels).mean(axis=(0, 1)) / (ages**2).mean())


def _holds_more_than_flicker(levels: Plane) -> bool:
    """A lamp that blinks under the mains' makes them swing slowly, widely, or in one colour."""
    if np.ptp(levels, axis=0).max() > WIDEST_SWING:
        return True
    _, second, first = np.sort((levels**2).sum(axis=(0, 2)))
    slow = (_casts(levels) ** 2).sum() < LEAST_QUICKNESS * (levels**2).sum()
    return len(levels) >= FEWEST_CYCLES and bool(slow or first > MOST_UNEQUAL * second)


@njit(cache=True, nogil=True)
def _scale(plane: Plane, gains: Plane, unclipped: NDArray[np.bool_], out: Plane) -> None:
    """`gains` is (blocks, width). A saturated lamp did not flicker, and scaling would tint it."""
    for y in range(plane.shape[0]):
        place = min(max((y + 0.5) * BLOCKS / plane.shape[0] - 0.5, 0), BLOCKS - 1)
        row = min(int(place), BLOCKS - 2)
        upper, lower, part = gains[row], gains[row + 1], np.float32(place - row)
        for x in range(plane.shape[1]):
            gain = upper[x] + part * (lower[x] - upper[x])
            out[y, x] = plane[y, x] * (gain if unclipped[y, x] else np.float32(1))
