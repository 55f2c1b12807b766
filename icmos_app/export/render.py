"""Makes a frame into the picture that an export holds."""

import cv2
import numpy as np
from numpy.typing import NDArray

from icmos_app.files.reel import SIMULATED, UNVERIFIED
from icmos_app.pipeline.display import View
from icmos_app.pipeline.frame import Frame
from icmos_app.pipeline.pixels import to_screen
from icmos_models.layout import Plane

Bgra = NDArray[np.uint8]  # (height, width, 4)


def linear_picture(frame: Frame, view: View) -> Plane:
    """In an export, the split view is two whole pictures side by side: raw, then denoised."""
    if view is View.SPLIT:
        return np.concatenate([frame.raw.fields, frame.denoised], axis=2)
    return frame.raw.fields if view is View.RAW else frame.denoised


def caution_for(frame: Frame, simulated: bool) -> str:
    return cautions(simulated, frame.raw.last.verified)


def cautions(simulated: bool, verified: bool) -> str:
    return ", ".join([SIMULATED] * simulated + [UNVERIFIED] * (not verified))


def stamped(pixels: NDArray[np.uint32], caution: str) -> Bgra:
    """Write the caution into the picture itself, where no copy or player can lose it."""
    image = pixels.view(np.uint8).reshape(*pixels.shape, 4)
    if caution:
        image = image.copy()
        scale = max(0.35, len(image) / 1400)
        (width, height), _ = cv2.getTextSize(caution, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
        image[: 2 * height, : width + height] = (0, 0, 0, 255)
        cv2.putText(
            image,
            caution,
            (height // 2, 3 * height // 2),
            cv2.FONT_HERSHEY_SIMPLEX,
            scale,
            (60, 201, 255),
            1,
            cv2.LINE_AA,
        )
        image[: 2 * height, : width + height, 3] = 255
    return image


def display_pixels(frame: Frame, view: View, gain: float) -> NDArray[np.uint32]:
    """Display-encode a frame as the window does."""
    planes = linear_picture(frame, view)
    pixels = np.empty(planes.shape[1:], np.uint32)
    to_screen(planes, gain, pixels, range(planes.shape[2]), frame.colour)
    return pixels


def render(frame: Frame, view: View, gain: float, simulated: bool) -> Bgra:
    return stamped(display_pixels(frame, view, gain), caution_for(frame, simulated))
