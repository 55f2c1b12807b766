"""What is worked out from the raw fields before the network runs: motion and a brightness gain."""

from dataclasses import dataclass

import cv2
import numpy as np

from icmos_models.flow import detail, find_flow, pyramid, rescale, warp
from icmos_models.fused.rows import f32, kernel
from icmos_models.layout import CELL, Plane

# Larger pictures are halved or quartered before they are searched. At 1280x1024, a finer search
# would add a sixth to the time, and gains next to nothing through an intensifier's blur.
FLOW_PIXELS = 320_000

TYPICAL_HIGHLIGHT = 0.6  # where a dim scene's highlights are lifted to
BRIGHTEST_LAMP = 6.0  # the gain stops before a small lamp leaves the range seen in training
MAX_GAIN = 1024.0


@dataclass(frozen=True, slots=True)
class Priors:
    """Hints for one step of the network."""

    flows: Plane  # (10, height / CELL, width / CELL), in pixels; see `layout.FLOW_CHANNELS`
    gain: float


class PriorEstimator:
    """Follows one stream of cycles, and remembers its recent green fields."""

    def __init__(self, reduction: int | None = None) -> None:
        self._reduction = reduction
        self._past_green: Plane | None = None

    def estimate(self, fields: Plane, cycles_elapsed: int = 1) -> Priors:
        """Take (3, height, width) linear fields whose sides are multiples of 16."""
        _, height, width = fields.shape
        reduction = self._reduction or next(
            (n for n in (1, 2) if height * width <= FLOW_PIXELS * n * n), 4
        )
        small = [_resize(field, width // reduction, height // reduction) for field in fields]
        if not all(np.isfinite(plane).all() for plane in small):
            raise ValueError("The fields hold NaN or infinite values.")
        gain = gain_for(small, reduction)
        red, green, blue = (_searchable(plane, gain) for plane in small)

        to_red, to_blue = find_flow(green, red), find_flow(green, blue)
        to_past, past = np.zeros_like(to_red), small[1]
        if self._past_green is not None:
            to_past = find_flow(green, _searchable(self._past_green, gain))
            past = (past + warp(self._past_green, to_past)) / 2  # less noise to match next time
        self._past_green = past

        cells = (height // CELL, width // CELL)
        to_red, to_blue, to_past = (rescale(flow, *cells) for flow in (to_red, to_blue, to_past))
        one_field_back = to_past / (3 * cycles_elapsed)
        taps = (to_red, one_field_back, to_blue, -one_field_back, to_past)
        return Priors(np.concatenate(taps), gain)


def _resize(image: Plane, width: int, height: int) -> Plane:
    # OpenCV halves much faster than it reduces further.
    while image.shape[0] >= 4 * height and image.shape[1] >= 4 * width:
        image = _resize(image, image.shape[1] // 2, image.shape[0] // 2)
    return np.asarray(cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA), np.float32)


def gain_for(small: list[Plane], reduction: int) -> float:
    """The factor that brings a dim scene into the range that the network was trained on."""
    height, width = (max(1, side * reduction // 16) for side in small[0].shape)
    blocks = np.stack([_resize(plane, width, height) for plane in small]).max(axis=0)
    highlight, lamp = np.percentile(blocks, [98, 100])
    return float(
        1 / np.clip(max(highlight / TYPICAL_HIGHLIGHT, lamp / BRIGHTEST_LAMP), 1 / MAX_GAIN, 1)
    )


def _searchable(plane: Plane, gain: float) -> list[Plane]:
    return detail(pyramid(_rooted(plane, f32(gain))))


@kernel
def _rooted(plane: Plane, gain: np.float32) -> Plane:
    rooted: Plane = np.sqrt(np.maximum(plane, f32(0)) * gain + f32(0.01))
    return rooted
