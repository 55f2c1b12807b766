"""Software trigger: tune, wait out the settling, trigger, fetch."""

from collections.abc import Iterator
from functools import partial

from icmos_drivers.devices import ColourFilter
from icmos_drivers.field import Colour
from icmos_drivers.sequencing.stream import Capture, Stream
from icmos_drivers.sequencing.trigger import Trigger


def software_triggered(stream: Stream, colour_filter: ColourFilter) -> Iterator[Capture]:
    colour, trigger = Colour.RED, Trigger(stream)
    settled_s = colour_filter.select(colour)
    # A rolling shutter is still collecting light while it reads out.
    tunes_early = stream.timing.shutter == "global" and stream.camera.exposure_s is not None

    def tune(to: Colour) -> float:
        nonlocal settled_s
        settled_s = colour_filter.select(to)
        return settled_s

    while True:
        stream.expose_for(colour)
        following = Colour((colour + 1) % 3)
        # The colour stays until a frame has come, so that a late one cannot get the next colour.
        if tunes_early:
            answer = trigger.expose(settled_s, partial(tune, following), partial(tune, colour))
        else:
            answer = trigger.expose(settled_s)
        # One repeated trigger is too short a break to be worth giving up the cycle for.
        missed = answer.repeats if answer.repeats > 1 else 0
        yield Capture(answer.arrival, colour, answer.triggered_s, missed)
        colour = following
        if not tunes_early:
            tune(colour)
