"""A camera that runs by itself: keep only frames exposed wholly after the filter had settled.

That needs a bound on how long a frame has waited. A slowly growing queue looks just like a drifting
clock, so the bound loosens with time, and only a new start of the stream makes it tight again.
"""

from collections.abc import Iterator
from itertools import cycle

from icmos_drivers.devices import ColourFilter
from icmos_drivers.field import Colour
from icmos_drivers.sequencing.pace import find_pace
from icmos_drivers.sequencing.stream import MARGIN_S, Arrival, Capture, Stream

FRAMES_TO_TAKE_EFFECT = 2  # a new exposure waits for the frames already under way
RESTART_EVERY_S = 30.0
LOOSEST_BOUND_S = 0.03  # on top of a frame period; every field has to wait this out
SHORT_RUN_S, MOST_SHORT_RUNS = 5.0, 4


def free_running(stream: Stream, colour_filter: ColourFilter) -> Iterator[Capture]:
    find_pace(stream)
    clock, restart, short_runs = stream.clock, True, 0
    for colour in cycle(Colour):
        ready_s = clock.now()
        if stream.expose_for(colour):
            ready_s += FRAMES_TO_TAKE_EFFECT * max(stream.period_s, *stream.exposures_s or [0])
        ready_s = max(ready_s, colour_filter.select(colour))
        if restart:  # while the filter settles, when frames are of no use anyway
            stream.start()
        earliest_s = ready_s + (stream.exposure_s or stream.period_s) + transit_s(stream) + MARGIN_S
        stream.discard_until(earliest_s)
        # The next tune is sent only after this frame is in, so its exposure ends in time too.
        arrival = _first_after(stream, earliest_s)
        yield Capture(arrival, colour, stream.start_of_exposure(arrival), certain=arrival.timed)

        run_s = arrival.fetched_s - stream.timeline.started_s
        restart = run_s > RESTART_EVERY_S or _has_slipped(stream, arrival)
        if restart:
            short_runs = short_runs + 1 if run_s < SHORT_RUN_S else 0
        if short_runs == MOST_SHORT_RUNS:
            raise stream.backlog()


def transit_s(stream: Stream) -> float:
    """The most that a frame takes, with no queue, from the end of its exposure to its arrival."""
    if stream.timing.readout_ms:
        return stream.readout_s
    # Readout and link each take at most a period, and the first frame went through both.
    return min(max(stream.timeline.quickest_start_s, stream.period_s), 2 * stream.period_s)


def _has_slipped(stream: Stream, arrival: Arrival) -> bool:
    exposures_s = stream.exposures_s or (0,)
    allowed_s = stream.period_s + LOOSEST_BOUND_S + max(exposures_s) - min(exposures_s)
    return arrival.fetched_s - arrival.earliest_s > allowed_s


def _first_after(stream: Stream, earliest_s: float) -> Arrival:
    arrival = stream.require()
    if arrival.frame.camera_s is None:
        # Without timestamps, a camera that always delivers late cannot be told from a prompt one.
        for _ in range(stream.timing.discard_frames):
            stream.losses.transition += 1
            stream.discard_until(stream.clock.now())
            arrival = stream.require()
    deadline_s = stream.clock.now() + stream.timeout_s
    while arrival.earliest_s < earliest_s:
        if arrival.fetched_s - arrival.due_s > stream.period_s:
            stream.losses.stale += 1
        else:
            stream.losses.transition += 1
        if stream.clock.now() > deadline_s:
            raise stream.backlog()
        arrival = stream.require()
    return arrival
