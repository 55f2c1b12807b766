"""A filter that steps once a frame by itself, and cannot be asked where it is."""

from collections.abc import Iterator

from icmos_drivers.field import Colour
from icmos_drivers.sequencing.pace import find_pace
from icmos_drivers.sequencing.stream import Arrival, Capture, Stream, interval_s
from icmos_drivers.sequencing.timeline import KEPT_STARTS

CATCHING_UP = 0.9  # of a period, between frames that are making up for a stall
MOST_LAGGING = 4  # late frames that do not catch up
SHORT_RUN = 200  # frames; trouble that comes sooner is no accident


def self_stepping(stream: Stream) -> Iterator[Capture]:
    """The first frame is called red. Only a person can say how far off that is."""
    find_pace(stream)
    _start_promptly(stream)
    # Timestamps are not enough: a link that drops every other frame looks like a slower camera.
    certain = stream.stretch is not None
    last, steps, lagging = stream.require(), 0, 0
    yield Capture(last, Colour.RED, stream.start_of_exposure(last), 0, True, certain)
    held: list[Capture] = []
    try:
        while True:
            arrival = stream.require()
            step = arrival.step or 1
            steps += step
            started_s, doubtful = stream.start_of_exposure(arrival), _skips(stream, last, arrival)
            held.append(Capture(arrival, Colour(steps % 3), started_s, step - 1, doubtful, certain))
            late = arrival.late_s > stream.period_s / 2
            catching_up = arrival.fetched_s - last.fetched_s < CATCHING_UP * stream.period_s
            last, lagging = arrival, lagging + (not catching_up) if late else 0
            stamped = arrival.frame.camera_s is not None
            if lagging > (SHORT_RUN if stamped else MOST_LAGGING):
                raise stream.backlog(suspect=stamped or steps < SHORT_RUN)
            # A grabber may number only the frames that it sends. Without timestamps, a frame that
            # follows a lost one looks merely late, until the next ones fail to catch up.
            while held and (stamped or not late):
                yield held.pop(0)
    finally:
        stream.losses.unconfirmed += len(held)


def _start_promptly(stream: Stream) -> None:
    """Lateness is measured from the first frame, so a queue ahead of it would hide a loss."""
    for _ in range(KEPT_STARTS):
        stream.start()
        first = stream.require()
        stream.losses.transition += 1  # the filter may have been moving
        if first.fetched_s - first.earliest_s < stream.period_s / 4:
            return


def _skips(stream: Stream, last: Arrival, arrival: Arrival) -> bool:
    stamped = arrival.frame.camera_s is not None
    return arrival.skips or (stamped and interval_s(last, arrival) > 1.5 * stream.period_s)
