"""What has been measured of one camera and tube, and how a field is to be treated because of it."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Map = NDArray[np.float32]
Triple = tuple[float, float, float]

LONGEST_DARK_STRETCH = 8  # times its own exposure; further out, its noise would show
WEAKEST_RESPONSE = 0.2  # outside the tube's circle, more gain would only show noise
LARGEST_LEAK = 0.4  # of a field; at a half, the colours can no longer be told apart well


@dataclass(frozen=True, eq=False)
class Calibration:
    """Any part may be absent. Two are equal only if they are the same object."""

    name: str
    camera: str
    size: tuple[int, int]  # width, height
    exposure_s: float | None = None  # of the dark frame
    gain: float | None = None
    tube_gain: str = ""
    dark: Map | None = None  # (height, width), counts with the lens capped
    dark_current: Map | None = None  # (height, width), counts a second
    shading: Map | None = None  # (3, any, any): each colour's smooth response, 1 in the middle
    pattern: Map | None = None  # (height, width): the fine response that the colours share
    hot: NDArray[np.int32] = field(default_factory=lambda: np.zeros(0, np.int32))  # y * width + x
    leak_s: float = 0.0  # how long the phosphor lags behind the filter
    balance: Triple = (1, 1, 1)
    matrix: tuple[Triple, Triple, Triple] = ((1, 0, 0), (0, 1, 0), (0, 0, 1))

    def misfit(self, camera: str, size: tuple[int, ...]) -> str:
        """Why it may not be used on this camera, if it may not."""
        if (camera, size) == (self.camera, self.size):
            return ""
        return (
            f"The calibration '{self.name}' is refused: it was made for {self.camera} at "
            f"{self.size[0]}x{self.size[1]}, and this is {camera} at {size[0]}x{size[1]}. "
            "Calibrate this camera, or choose its own calibration."
        )

    def dark_misfit(self, exposure_s: float | None, gain: float | None) -> str:
        """Why the dark frame is set aside, if it is. Gain has no standard unit to scale by."""
        if self.dark is None:
            return ""
        longest_s = (self.exposure_s or 0) * LONGEST_DARK_STRETCH
        scalable = self.dark_current is not None and (exposure_s or 0) <= longest_s
        if not _same(gain, self.gain):
            made = f"at gain {self.gain or 0:g}"
        elif not (scalable or _same(exposure_s, self.exposure_s)):
            made = f"at {1e3 * (self.exposure_s or 0):g} ms"
        else:
            return ""
        return (
            f"The dark frame was made {made}, so it is set aside, and only its mean is "
            "subtracted. Go back to that setting, or calibrate again."
        )

    def leak(self, exposure_s: float | None) -> float:
        """The share of a field that is really the colour before it."""
        return min(self.leak_s / exposure_s, LARGEST_LEAK) if exposure_s else 0.0

    @cached_property
    def black(self) -> float | None:
        return None if self.dark is None else float(np.median(self.dark[::5, ::5]))

    @cached_property
    def flat(self) -> Map:
        """(3, height, width): what makes every pixel respond as the middle of the picture does."""
        flat = self.response()
        return np.reciprocal(flat.clip(WEAKEST_RESPONSE, out=flat), out=flat)

    def response(self) -> Map:
        import cv2

        response = np.ones((3, *self.size[::-1]), np.float32)
        if self.shading is not None:
            for plane, shading in zip(response, self.shading, strict=True):
                cv2.resize(shading, self.size, plane)
        if self.pattern is not None:
            response *= self.pattern
        return response


@dataclass(frozen=True, slots=True)
class Profile:
    """It travels with each field, so that the window, a recording and an export all agree."""

    mode: str = ""
    calibration: Calibration | None = None
    balance: Triple | None = None  # in place of the calibration's


def _same(one: float | None, other: float | None) -> bool:
    return math.isclose(one or 0, other or 0, rel_tol=0.01)
