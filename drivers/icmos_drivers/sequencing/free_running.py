"""A camera that runs by itself: keep only frames exposed wholly after the filter had settled."""

from collections.abc import Iterator
from itertools import cycle

from icmos_drivers.devices import ColourFilter
from icmos_drivers.errors import DoubtError
from icmos_drivers.field import Colour
from icmos_drivers.sequencing.stream import MARGIN_S, Arrival, Capture, Stream

FRAMES_TO_TAKE_EFFECT = 2  # a new exposure waits for the frames already under way


def free_running(stream: Stream, colour_filter: ColourFilter) -> Iterator[Capture]:
    stream.start()
    stream.measure_period()
    for colour in cycle(Colour):
        ready_s = stream.clock.now()
        if stream.expose_for(colour):
            ready_s += FRAMES_TO_TAKE_EFFECT * max(stream.period_s, *stream.exposures_s or [0])
        ready_s = max(ready_s, colour_filter.select(colour))
        # What is not known is at most one frame period.
        readout_s = stream.readout_s if stream.timing.readout_ms else stream.period_s
        earliest_s = ready_s + (stream.exposure_s or stream.period_s) + readout_s + MARGIN_S
        stream.discard_until(earliest_s)
        # The next tune is sent only after this frame is in, so its exposure ends in time too.
        arrival = _first_after(stream, earliest_s)
        yield Capture(arrival, colour, stream.start_of_exposure(arrival))


def _first_after(stream: Stream, earliest_s: float) -> Arrival:
    arrival = stream.require()
    if arrival.frame.camera_s is None:
        # Without timestamps, a camera that always delivers late cannot be told from a prompt one.
        for _ in range(stream.timing.discard_frames):
            stream.losses.transition += 1
            stream.discard_until(stream.clock.now())
            arrival = stream.require()
    deadline_s = stream.clock.now() + stream.timeout_s
    while arrival.due_s < earliest_s:
        if arrival.fetched_s - arrival.due_s > stream.period_s:
            stream.losses.stale += 1
        else:
            stream.losses.transition += 1
        if stream.clock.now() > deadline_s:
            raise DoubtError(
                "The camera's frames all come late. If its clock is unreliable, "
                "set camera.timestamps = false."
            )
        arrival = stream.require()
    return arrival
