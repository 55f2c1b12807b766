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
        gain = frame.brightening if self.auto_brightness else 1.0
        edge = {View.DENOISED: 0, View.SPLIT: width // 2, View.RAW: width}[view]
        pixels = np.empty((height, width), np.uint32)
        for planes, columns in (
            (frame.raw.fields, range(edge)),
            (frame.denoised, range(edge, width)),
        ):
            if columns:
                to_screen(planes, gain, pixels, columns)
        return Picture(pixels, view, gain, measured)
