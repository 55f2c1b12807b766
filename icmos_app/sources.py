"""Where live video comes from."""

import time
from collections.abc import Generator
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event

from icmos_app.files.tiff_stack import TiffStack
from icmos_app.lab.metrics import Region
from icmos_app.pipeline.denoise import FieldStream
from icmos_drivers.field import Colour, Field, Levels
from icmos_drivers.rig import Parts, Rig
from icmos_drivers.rig_file import read_rig_file
from icmos_drivers.simulated import scene
from icmos_drivers.simulated.rig import simulated_rig

PLAYBACK_FIELDS_PER_S = 30  # a plain stack holds no times
GREY_PATCH = 19


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    fields: FieldStream
    caution: str = ""  # written on the picture, for anything that is not a live camera
    rig: Rig | None = None
    rig_file: Path | None = None
    flat_region: Region | None = None


def rig_source(path: Path) -> Source:
    """The devices are opened when the fields are first asked for, or by `rig.connect`."""
    rig = Rig(Parts.of(read_rig_file(path)))
    return Source(path.name, rig.fields, rig=rig, rig_file=path)


def simulated_source(size: tuple[int, int] = (1280, 1024)) -> Source:
    rig = simulated_rig(size)
    x, y, side, _ = scene.patch_box(GREY_PATCH)
    margin = side // 6
    inside = (x + margin, y + margin, side - 2 * margin, side - 2 * margin)
    scales = (size[0] / scene.DRAWN_WIDTH, size[1] / scene.DRAWN_HEIGHT) * 2
    region = Region(*(max(1, round(v * scale)) for v, scale in zip(inside, scales, strict=True)))
    return Source("Simulated rig", rig.fields, "SIMULATED", rig, flat_region=region)


def stack_fields(stack: TiffStack, levels: Levels) -> Generator[Field, None, None]:
    """The whole cycles of a file, as fast as they can be read."""
    for index in range(stack.count - stack.count % 3):
        yield Field(stack.read(index), Colour(index % 3), index, levels, time.perf_counter())


def playback_source(stack: TiffStack, levels: Levels) -> Source:
    """A file, played in a loop."""

    def fields(stop: Event) -> Generator[Field, None, None]:
        due_s = time.perf_counter()
        while True:
            for field in stack_fields(stack, levels):
                due_s = max(due_s + 1 / PLAYBACK_FIELDS_PER_S, time.perf_counter())
                if stop.wait(due_s - time.perf_counter()):
                    return
                yield replace(field, arrived_s=due_s)

    return Source(stack.path.name, fields, "FILE, NOT LIVE")
