"""Steps the filter and the camera together, and gives each field its colour."""

import time
from collections.abc import Generator
from itertools import count
from threading import Event

from icmos_drivers.devices import Camera, ColourFilter, Lamp
from icmos_drivers.errors import RigError
from icmos_drivers.field import Colour, Field

FETCH_TIMEOUT_S = 1.0
MISSES_BEFORE_FAILING = 3


def software_triggered(
    camera: Camera, colour_filter: ColourFilter, lamp: Lamp | None, stop: Event
) -> Generator[Field, None, None]:
    """Tune, wait out the settling, trigger and fetch, until `stop` is set."""
    misses = 0
    for counter in count():
        colour = Colour(counter % 3)
        colour_filter.select(colour)
        if stop.wait(colour_filter.settle_s):
            return
        lux = lamp.lux if lamp else None
        camera.trigger()
        pixels = camera.fetch(FETCH_TIMEOUT_S)
        misses = 0 if pixels is not None else misses + 1
        if misses == MISSES_BEFORE_FAILING:
            raise RigError("The camera has stopped sending frames. Check its cable and its power.")
        if pixels is not None and (lamp is None or lamp.lux == lux):
            yield Field(pixels, colour, counter, camera.levels, time.monotonic(), lux)
