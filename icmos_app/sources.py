"""Where live video comes from."""

import time
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from threading import Event

from icmos_app.files.tiff_stack import TiffStack
from icmos_app.lab.metrics import Region
from icmos_app.pipeline.denoise import FieldStream
from icmos_drivers.devices import Lamp
from icmos_drivers.field import Colour, Field, Levels
from icmos_drivers.sequencing import software_triggered
from icmos_drivers.simulated import scene
from icmos_drivers.simulated.devices import SimulatedCamera, SimulatedFilter, SimulatedLamp

PLAYBACK_FIELDS_PER_S = 30  # a plain stack holds no times
GREY_PATCH = 19


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    fields: FieldStream
    caution: str  # written on the picture, for anything that is not a live camera
    lamp: Lamp | None = None
    flat_region: Region | None = None


def simulated_source(size: tuple[int, int] = (1280, 1024)) -> Source:
    lamp, colour_filter = SimulatedLamp(), SimulatedFilter()

    def fields(stop: Event) -> Generator[Field, None, None]:
        with closing(colour_filter), closing(SimulatedCamera(colour_filter, lamp, size)) as camera:
            yield from software_triggered(camera, colour_filter, lamp, stop)

    x, y, side, _ = scene.patch_box(GREY_PATCH)
    margin = side // 6
    inside = (x + margin, y + margin, side - 2 * margin, side - 2 * margin)
    scales = (size[0] / scene.DRAWN_WIDTH, size[1] / scene.DRAWN_HEIGHT) * 2
    region = Region(*(max(1, round(v * scale)) for v, scale in zip(inside, scales, strict=True)))
    return Source("Simulated rig", fields, "SIMULATED", lamp, region)


def stack_fields(stack: TiffStack, levels: Levels) -> Generator[Field, None, None]:
    """The whole cycles of a file, as fast as they can be read."""
    for index in range(stack.count - stack.count % 3):
        yield Field(stack.read(index), Colour(index % 3), index, levels, time.monotonic())


def playback_source(stack: TiffStack, levels: Levels) -> Source:
    """A file, played in a loop."""

    def fields(stop: Event) -> Generator[Field, None, None]:
        due_s = time.monotonic()
        while True:
            for field in stack_fields(stack, levels):
                due_s = max(due_s + 1 / PLAYBACK_FIELDS_PER_S, time.monotonic())
                if stop.wait(due_s - time.monotonic()):
                    return
                yield replace(field, arrived_s=due_s)

    return Source(stack.path.name, fields, "FILE, NOT LIVE")
