"""The stages that make a frame ready to watch: sample it for the histogram, then tone-map it."""

from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from icmos_app.pipeline.colour import recolour
from icmos_app.pipeline.frame import Frame
from icmos_app.pipeline.pixels import PLAIN_TONE, Tone, packed, to_screen, unpacked
from icmos_app.pipeline.runner import Stage
from icmos_drivers.field import Colour, Field
from icmos_models.layout import Plane

THUMBNAIL_ROWS = 96  # at least
POOLING = np.full(3, 1 / 3, np.float32)  # evenly, since each colour was given as much time


class View(Enum):
    DENOISED = "Denoised"
    RAW = "Raw"
    SPLIT = "Split"


@dataclass(frozen=True, slots=True)
class Look:
    """How the picture is shown. Nothing in it can move a measured figure."""

    view: View = View.DENOISED
    wipe: float = 0.5  # the share of the split view that is raw
    auto_brightness: bool = True
    plane: Colour | None = None  # one colour alone, shown as grey
    pooled: bool = False  # the light of all three colours, shown as grey
    tone: Tone = PLAIN_TONE
    detail: bool = False  # the still enhancer's fusion and refinement, on the denoised part


@dataclass(frozen=True, slots=True)
class Measured:
    frame: Frame
    thumbnail: Plane  # evenly spread pixels of the frame on show, in true colours


@dataclass(frozen=True, slots=True)
class Picture:
    pixels: NDArray[np.uint32]  # (height, width), 0xffRRGGBB
    look: Look
    gain: float
    measured: Measured

    @property
    def view(self) -> View:
        return self.look.view

    @property
    def last_field(self) -> Field:
        return self.measured.frame.raw.last


class Display:
    """`look` may be set from any thread, and holds from the next frame."""

    def __init__(self, look: Look | None = None) -> None:
        self.look = look or Look()

    def change(self, **changes: Any) -> None:
        self.look = replace(self.look, **changes)

    def stages(self) -> list[Stage]:
        return [Stage("measure", self.measure), Stage("show", self.show)]

    def measure(self, frame: Frame) -> Measured:
        """Regions are measured elsewhere, a few times a second, where they cannot delay a frame."""
        planes = frame.raw.fields if self.look.view is View.RAW else frame.denoised
        return Measured(frame, thumbnail(planes, frame.colour))

    def show(self, measured: Measured) -> Picture:
        frame, look = measured.frame, self.look
        _, height, width = frame.denoised.shape
        gain = frame.brightening if look.auto_brightness else 1.0
        edge = round(width * {View.DENOISED: 0, View.SPLIT: look.wipe, View.RAW: 1}[look.view])
        matrix = frame.colour
        if look.pooled:
            matrix = np.tile(POOLING @ matrix, (3, 1))
        elif (
            look.plane is not None and not frame.raw.last.grey
        ):  # as the filter passed it, with nothing of the others mixed in
            matrix = np.zeros_like(matrix)
            matrix[:, look.plane] = frame.colour[:, look.plane].sum()
        pixels = np.empty((height, width), np.uint32)
        for planes, columns in (
            (frame.raw.fields, range(edge)),
            (frame.denoised, range(edge, width)),
        ):
            if columns:
                to_screen(planes, gain, pixels, columns, matrix, look.tone)
        if look.detail and edge < width:
            from icmos_models.still.detail import add_detail

            pixels[:, edge:] = packed(add_detail(unpacked(pixels[:, edge:])))
        return Picture(pixels, look, gain, measured)


def thumbnail(planes: Plane, matrix: Plane) -> Plane:
    step = max(1, planes.shape[1] // THUMBNAIL_ROWS)
    return recolour(planes[:, ::step, ::step].copy(), matrix)
