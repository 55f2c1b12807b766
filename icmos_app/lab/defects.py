"""Works a rig's defects out from averaged pictures of the dark, a white card and the checker."""

import cv2
import numpy as np
from numpy.typing import NDArray

from icmos_app.errors import InputError
from icmos_app.lab.chart import Colours
from icmos_app.pipeline.correct import unmixing
from icmos_drivers.calibration import LARGEST_LEAK, WEAKEST_RESPONSE, Map

BRIGHTEST_DARK, UNEVENEST_DARK = 0.3, 0.03  # of full scale
HOT_EXCESS, HOT_DEVIATIONS, MOST_HOT = 0.01, 8, 0.01  # of full scale; of the noise; of the pixels
DIMMEST_CARD = 0.02  # of full scale
DEAD_RESPONSE, ROUGHEST_CARD, STRONGEST_TINT = 0.4, 0.15, 0.25
SHADING_CELLS = 64  # along the longer side


def hot_pixels(dark: Map, white: float) -> NDArray[np.int32]:
    """Those far above their neighbours in a dark frame, which must really be dark."""
    smooth = cv2.medianBlur(dark, 3)
    low, middle, high = np.percentile(_coarse(smooth), [2, 50, 98])
    if middle > BRIGHTEST_DARK * white or high - low > UNEVENEST_DARK * white:
        raise InputError(
            f"The picture is not dark: it runs from {low:.0f} to {high:.0f} of {white:g} counts. "
            "Cap the lens, and try again."
        )
    excess = dark - smooth
    limit = max(HOT_EXCESS * white, HOT_DEVIATIONS * 1.48 * float(np.median(np.abs(excess))))
    hot = np.flatnonzero(excess > limit).astype(np.int32)
    if len(hot) > MOST_HOT * dark.size + 1:
        raise InputError(f"{len(hot)} pixels are bright in the dark. Is the lens fully capped?")
    return hot


def flat_field(card: Map) -> tuple[Map, Map, NDArray[np.int32]]:
    """Each colour's shading, the fine pattern and the dead pixels, from a (3, height, width) card.

    The fine pattern is the tube's and the sensor's, so all three colours help to average it.
    """
    _, height, width = card.shape
    shading = np.array([_coarse(plane) for plane in card])
    middles = middle_of(shading)
    if middles.min() < DIMMEST_CARD:
        raise InputError(
            "The white card is too dark in at least one colour. Uncap the lens, or use a brighter "
            "mode or a longer exposure, and try again."
        )
    smooth = np.array([cv2.resize(plane, (width, height)) for plane in shading])
    shading /= middles[:, None, None]
    lit = smooth[1] > WEAKEST_RESPONSE * middles[1]  # the tube's circle may not fill the sensor
    pattern = np.where(lit, card.sum(axis=0) / smooth.sum(axis=0).clip(1e-6), 1).astype(np.float32)
    tint = np.ptp(shading, axis=0)[shading[1] > 0.5]
    if pattern[lit].std() > ROUGHEST_CARD or np.percentile(tint, 98) > STRONGEST_TINT:
        raise InputError("That is not a plain white card. Fill the whole view, and try again.")
    dead = np.flatnonzero(pattern < DEAD_RESPONSE * cv2.medianBlur(pattern, 3))
    return shading, pattern, dead.astype(np.int32)


def middle_of(planes: Map) -> Map:
    """Each colour's mean over the middle eighth of each side."""
    rows, columns = (slice(7 * side // 16, 9 * side // 16 + 1) for side in planes.shape[1:])
    return np.asarray(planes[:, rows, columns].mean(axis=(1, 2)))


def phosphor_lag_s(takes: list[tuple[Colours, list[float]]]) -> float:
    """From the checker's patches at two exposures, with each colour's exposure.

    The leak's share of a field grows as the exposure shrinks, and the filter's own mixing of
    colours does not. So the right lag is the one that makes the two takes agree.
    """

    def disagreement(lag_s: float) -> float:
        one, other = (seen @ unmixing([lag_s / s for s in times]).T for seen, times in takes)
        return float(np.square(one / one.sum(axis=0) - other / other.sum(axis=0)).sum())

    longest_s = LARGEST_LEAK * min(min(times) for _, times in takes)
    return float(min(np.linspace(0, longest_s, 401), key=disagreement))


def _coarse(plane: NDArray[np.generic]) -> Map:
    cell = max(4, max(plane.shape) // SHADING_CELLS)
    size = [max(1, side // cell) for side in plane.shape[::-1]]
    return np.asarray(cv2.resize(plane, size, interpolation=cv2.INTER_AREA), np.float32)  # type: ignore[arg-type]
