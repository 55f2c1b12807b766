"""A filter that steps once a frame by itself, and cannot be asked where it is."""

from collections.abc import Iterator

from icmos_drivers.field import Colour
from icmos_drivers.sequencing.stream import Capture, Stream, interval_s


def self_stepping(stream: Stream) -> Iterator[Capture]:
    """The first frame is called red. Only a person can say how far off that is."""
    stream.start()
    stream.measure_period()
    last, steps = stream.require(), 0
    yield Capture(last, Colour.RED, stream.start_of_exposure(last), doubtful=True)
    while True:
        arrival = stream.require()
        step = arrival.step or 1
        doubtful = arrival.step != 1 and arrival.frame.number is not None
        # A frame grabber may number only the frames that reach it, or none.
        if arrival.frame.camera_s is not None or arrival.frame.number is None:
            doubtful |= interval_s(last, arrival) > 1.5 * stream.period_s
        last, steps = arrival, steps + step
        yield Capture(
            arrival, Colour(steps % 3), stream.start_of_exposure(arrival), step - 1, doubtful
        )
