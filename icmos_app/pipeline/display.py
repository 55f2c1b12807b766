"""The stages that make a frame ready to watch: measure it, then tone-map it."""

from dataclasses import dataclass
from enum import Enum

import numpy as np
from numpy.typing import NDArray

from icmos_app.lab.metrics import Metrics, Region, measure
from icmos_app.pipeline.denoise import Frame
from icmos_app.pipeline.pixels import to_screen
from icmos_app.pipeline.runner import Stage
from icmos_drivers.field import Field

HIGHLIGHT_PERCENTILE, HIGHLIGHT_TARGET = 99.5, 0.9
MAX_BRIGHTENING = 256.0
BRIGHTNESS_EASING = 0.15  # share of the way to the wanted gain that each frame goes


class View(Enum):
    DENOISED = "Denoised"
    RAW = "Raw"
    SPLIT = "Split"


@dataclass(frozen=True, slots=True)
class Measured:
    frame: Frame
    region: Region
    raw: Metrics
    denoised: Metrics


@dataclass(frozen=True, slots=True)
class Picture:
    pixels: NDArray[np.uint32]  # (height, width), 0xffRRGGBB
    view: View
    gain: float
    measured: Measured

    @property
    def last_field(self) -> Field:
        return self.measured.frame.raw.last


class Display:
    """Its public attributes may be set from any thread, and hold from the next frame."""

    def __init__(self, region: Region | None = None) -> None:
        self.view = View.DENOISED
        self.auto_brightness = True
        self.region = region  # None picks the middle of the picture
        self._gain = 1.0

    def stages(self) -> list[Stage]:
        return [Stage("measure", self.measure), Stage("show", self.show)]

    def measure(self, frame: Frame) -> Measured:
        """Brightness is applied later, so that it never moves a figure."""
        _, height, width = frame.denoised.shape
        region = self.region
        if region is None or not region.fits(width, height):  # a camera may come back another size
            region = Region.middle(width, height)
        raw, denoised = (measure(region.cut(x)) for x in (frame.raw.fields, frame.denoised))
        return Measured(frame, region, raw, denoised)

    def show(self, measured: Measured) -> Picture:
        frame, view = measured.frame, self.view
        _, height, width = frame.denoised.shape
        gain = self._follow_brightness(frame) if self.auto_brightness else 1.0
        edge = {View.DENOISED: 0, View.SPLIT: width // 2, View.RAW: width}[view]
        pixels = np.empty((height, width), np.uint32)
        for planes, columns in (
            (frame.raw.fields, range(edge)),
            (frame.denoised, range(edge, width)),
        ):
            if columns:
                to_screen(planes, gain, pixels, columns)
        return Picture(pixels, view, gain, measured)

    def _follow_brightness(self, frame: Frame) -> float:
        step = max(1, min(frame.denoised.shape[1:]) // 64)
        brightest = frame.denoised[:, ::step, ::step].max(axis=0)
        highlight = float(np.percentile(brightest, HIGHLIGHT_PERCENTILE))
        wanted = max(1.0, HIGHLIGHT_TARGET / max(highlight, HIGHLIGHT_TARGET / MAX_BRIGHTENING))
        self._gain *= (wanted / self._gain) ** (1 if frame.fresh else BRIGHTNESS_EASING)
        return self._gain
