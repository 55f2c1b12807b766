"""What is worked out from the raw fields before the network runs: motion and a brightness gain."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from icmos_models.layout import CELL

Plane = NDArray[np.float32]

# Flow costs about as much as the network does, so large pictures are searched more coarsely.
FINE_FLOW_PIXELS = 400_000
SMALLEST_FLOW_SIDE = 32  # DIS needs room for its patches

TYPICAL_HIGHLIGHT = 0.6  # where a dim scene's highlights are lifted to
BRIGHTEST_LAMP = 6.0  # the gain stops before a small lamp leaves the range seen in training
MAX_GAIN = 1024.0


@dataclass(frozen=True, slots=True)
class Priors:
    """Hints for one step of the network."""

    flows: Plane  # (10, height / CELL, width / CELL), in pixels; see `layout.FLOW_CHANNELS`
    gain: float


class PriorEstimator:
    """Follows one stream of cycles, and remembers the last green field."""

    def __init__(self, reduction: int | None = None) -> None:
        self._reduction = reduction
        self._previous_green: Plane | None = None
        self._dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)

    def estimate(self, fields: Plane, cycles_elapsed: int = 1) -> Priors:
        """Take (3, height, width) linear fields whose sides are multiples of 16."""
        _, height, width = fields.shape
        reduction = self._reduction or (2 if height * width <= FINE_FLOW_PIXELS else 4)
        small = [_resize(field, width // reduction, height // reduction) for field in fields]
        if not all(np.isfinite(plane).all() for plane in small):
            raise ValueError("The fields hold NaN or infinite values.")
        gain = _gain_for(small, reduction)
        red, green, blue = small
        previous, self._previous_green = self._previous_green, green

        reference = _searchable(green, gain)
        flows = [self._across_colours(reference, _searchable(x, gain)) for x in (red, blue)]
        if previous is None:
            flows.append(np.zeros_like(flows[0]))
        else:
            flows.append(self._flow(reference, _searchable(previous, gain)))
        to_red, to_blue, to_previous = (
            _resize(flow[: green.shape[0], : green.shape[1]], width // CELL, height // CELL)
            * reduction
            for flow in flows
        )
        one_field_back = to_previous / (3 * cycles_elapsed)
        taps = (to_red, one_field_back, to_blue, -one_field_back, to_previous)
        return Priors(np.stack([tap[..., axis] for tap in taps for axis in (0, 1)]), gain)

    def _flow(self, reference: NDArray[np.uint8], moved: NDArray[np.uint8]) -> Plane:
        # DIS rewrites these when a picture is small, so they are set on every call.
        self._dis.setFinestScale(0)
        self._dis.setPatchSize(8)
        self._dis.setPatchStride(6)
        self._dis.setGradientDescentIterations(8)
        return np.asarray(self._dis.calc(reference, moved, None), np.float32)  # type: ignore[call-overload]

    def _across_colours(self, reference: NDArray[np.uint8], moved: NDArray[np.uint8]) -> Plane:
        """Flow between two colours, kept only where it clearly beats the camera's own shift.

        Colours differ even where nothing moves, and the search reads that, and noise, as motion.
        """
        flow = self._flow(reference, moved)
        shift = np.empty_like(flow)
        shift[..., 0], shift[..., 1] = np.median(flow[::6, ::6], axis=(0, 1))
        evidence = _mismatch(reference, moved, shift) / _mismatch(reference, moved, flow) - 1
        trust = evidence.clip(0, 1)
        return np.asarray(cv2.blendLinear(flow, shift, trust, 1 - trust), np.float32)


def _resize(image: Plane, width: int, height: int) -> Plane:
    return np.asarray(cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA), np.float32)


def _gain_for(small: list[Plane], reduction: int) -> float:
    """The factor that brings a dim scene into the range that the network was trained on."""
    height, width = (side * reduction // 16 for side in small[0].shape)
    blocks = np.stack([_resize(plane, width, height) for plane in small]).max(axis=0)
    highlight, lamp = np.percentile(blocks, [98, 100])
    return float(
        1 / np.clip(max(highlight / TYPICAL_HIGHLIGHT, lamp / BRIGHTEST_LAMP), 1 / MAX_GAIN, 1)
    )


def _searchable(plane: Plane, gain: float) -> NDArray[np.uint8]:
    encoded = cv2.convertScaleAbs(np.sqrt(np.maximum(plane, 0) * gain + 0.01), alpha=230)
    below, right = (max(0, SMALLEST_FLOW_SIDE - side) for side in plane.shape)
    return np.asarray(
        cv2.copyMakeBorder(encoded, 0, below, 0, right, cv2.BORDER_REPLICATE), np.uint8
    )


def _mismatch(reference: NDArray[np.uint8], moved: NDArray[np.uint8], flow: Plane) -> Plane:
    """Local energy of the detail that `flow` leaves unexplained."""
    mode = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    warped = cv2.remap(moved, flow, None, mode, borderMode=cv2.BORDER_REPLICATE)
    error = cv2.subtract(warped, reference, dtype=cv2.CV_32F)
    detail = cv2.subtract(error, cv2.blur(error, (5, 5)))
    return np.asarray(cv2.sqrBoxFilter(detail, cv2.CV_32F, (7, 7)), np.float32) + 0.1
