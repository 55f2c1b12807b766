"""Software trigger: tune, wait out the settling, trigger, fetch."""

from collections.abc import Iterator

from icmos_drivers.devices import ColourFilter
from icmos_drivers.errors import DoubtError
from icmos_drivers.field import Colour
from icmos_drivers.sequencing.stream import MARGIN_S, Arrival, Capture, Stream

TRIGGERS_PER_FIELD = 3


def software_triggered(stream: Stream, colour_filter: ColourFilter) -> Iterator[Capture]:
    clock, colour = stream.clock, Colour.RED
    settled_s = colour_filter.select(colour)
    stream.start()
    # One frame is spent on learning the camera's numbering and its clock.
    stream.camera.trigger()
    stream.losses.lost += (last := stream.next(clock.now() + stream.timeout_s)) is None
    if last is None:
        raise stream.silence()
    stream.losses.transition += 1
    missed = 0
    while True:
        stream.expose_for(colour)
        _wait_with_empty_queue(stream, settled_s, late_frames=missed)
        triggered_s = clock.now()
        stream.camera.trigger()
        following = Colour((colour + 1) % 3)
        # A rolling shutter is still collecting light while it reads out.
        exposure = stream.camera.exposure_s if stream.timing.shutter == "global" else None
        if exposure:
            clock.sleep(exposure.value + MARGIN_S)
            settled_s = colour_filter.select(following)

        arrival = _answer_to_trigger(stream, triggered_s, last, missed)
        if arrival is None:
            # The colour stays, so that a frame that is merely late cannot get the next one.
            missed += 1
            stream.losses.lost += 1
            if missed == TRIGGERS_PER_FIELD:
                raise stream.silence()
            if exposure:
                settled_s = colour_filter.select(colour)
            continue
        yield Capture(arrival, colour, triggered_s, missed)
        colour, last, missed = following, arrival, 0
        if not exposure:
            settled_s = colour_filter.select(colour)


def _wait_with_empty_queue(stream: Stream, until_s: float, late_frames: int) -> None:
    stream.clock.sleep(until_s - stream.clock.now())
    while stream.next(until_s):
        stream.losses.stale += 1
        if late_frames:
            stream.losses.lost -= 1
            late_frames -= 1
        else:
            raise DoubtError(
                "The camera sends frames that nobody triggered. If it cannot be triggered, "
                'set camera.sync = "free-running".'
            )


def _answer_to_trigger(
    stream: Stream, triggered_s: float, last: Arrival, missed: int
) -> Arrival | None:
    deadline_s = stream.clock.now() + stream.timeout_s
    exposure = stream.camera.exposure_s
    while stream.clock.now() < deadline_s and (arrival := stream.next(deadline_s)):
        number, previous = arrival.frame.number, last.frame.number
        overtaken = (
            missed and number is not None and previous is not None and number <= previous + missed
        )
        too_soon = exposure is not None and arrival.fetched_s < triggered_s + exposure.value / 2
        if not (overtaken or too_soon or arrival.due_s < triggered_s - MARGIN_S):
            return arrival
        stream.losses.stale += 1
        stream.losses.lost -= bool(overtaken)  # given up for lost, it has come after all
    return None
