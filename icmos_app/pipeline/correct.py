"""Turns counts into linear light, and undoes the rig's defects in the same pass."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numba import njit
from numpy.typing import NDArray

from icmos_drivers.calibration import Calibration
from icmos_drivers.field import Field
from icmos_models.layout import Plane

_AROUND = np.array([(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if y or x])


def to_linear(cycle: Sequence[Field], before: Sequence[Field] = ()) -> Plane:
    """(3, height, width) in red, green, blue, from three fields in time order.

    `before` is the cycle that led straight into it. Without one, the scene is taken as still.
    """
    planes = np.empty((3, *cycle[0].pixels.shape), np.float32)
    calibration = cycle[0].profile.calibration
    measured_black = calibration.black if calibration else None
    black = cycle[0].levels.black if measured_black is None else measured_black
    scales = [1 / ((field.levels.white - black) * field.relative_exposure) for field in cycle]
    if calibration is None:
        for field, scale in zip(cycle, scales, strict=True):
            out = planes[field.colour]
            np.subtract(field.pixels, np.float32(black), out=out, dtype=np.float32)
            out *= np.float32(scale)
        return planes

    weights = unmixing([calibration.leak(field.exposure_s) for field in cycle]) * scales
    run = [np.ascontiguousarray(field.pixels) for field in (*(before or cycle), *cycle)]
    hot, neighbours = calibration.hot, _neighbours(calibration)
    for index, field in enumerate(cycle):
        out = planes[field.colour]
        _correct(
            run[index + 3],
            run[index + 2],
            run[index + 1],
            weights[index, [index, index - 1, index - 2]].astype(np.float32),
            _dark(calibration, field.exposure_s, field.gain, black),
            calibration.flat[field.colour],
            out,
        )
        # The median, since a hot pixel's neighbour may be hot too.
        out.ravel()[hot] = np.sort(out.ravel()[neighbours])[:, 3:5].mean(axis=1)
    return planes


def unmixing(leaks: Sequence[float]) -> NDArray[np.float64]:
    """The matrix that undoes each field's taking a share of its light from the one before."""
    shares = np.diag(leaks)
    return np.linalg.inv(np.eye(3) - shares + np.roll(shares, -1, axis=1)).astype(np.float64)


@lru_cache(maxsize=3)  # each colour may have its own exposure
def _dark(
    calibration: Calibration, exposure_s: float | None, gain: float | None, black: float
) -> Plane:
    dark, current = calibration.dark, calibration.dark_current
    if dark is None or calibration.dark_misfit(exposure_s, gain):
        return np.full(calibration.size[::-1], black, np.float32)
    longer_s = (exposure_s or 0) - (calibration.exposure_s or 0)
    return dark if current is None or not longer_s else dark + np.float32(longer_s) * current


@lru_cache(maxsize=2)
def _neighbours(calibration: Calibration) -> NDArray[np.intp]:
    """(hot pixels, 8) indices, mirrored at the picture's edges."""
    last = np.array(calibration.size[::-1]) - 1
    places = np.column_stack(np.divmod(calibration.hot, calibration.size[0]))[:, None] + _AROUND
    places = (last - np.abs(last - np.abs(places))).clip(0)
    return np.asarray(places[..., 0] * calibration.size[0] + places[..., 1], np.intp)


@njit(cache=True, nogil=True, fastmath=True)
def _correct(
    counts: NDArray[np.number],
    last: NDArray[np.number],
    last_but_one: NDArray[np.number],
    weights: Plane,
    dark: Plane,
    flat: Plane,
    out: Plane,
) -> None:
    own, first, second, total = weights[0], weights[1], weights[2], weights.sum()
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            leaked = first * np.float32(last[y, x]) + second * np.float32(last_but_one[y, x])
            out[y, x] = (own * np.float32(counts[y, x]) + leaked - total * dark[y, x]) * flat[y, x]
