"""Hardware sync: a pulse at the end of each exposure steps the filter through its own sequence.

Counting from a known start gives each frame a colour. A count cannot see a missed pulse, or the
loss of the very first frame, so a field is released only once the filter's position bears it out.
"""

from collections.abc import Iterator
from itertools import count

from icmos_drivers.devices import SequencingFilter
from icmos_drivers.errors import DoubtError, RigError
from icmos_drivers.field import Colour
from icmos_drivers.sequencing.stream import MARGIN_S, Capture, Stream

MOST_HELD = 6  # fields that may wait for the filter's word


def longest_exposure_s(stream: Stream, settle_s: float) -> float:
    """What is left of a frame period once the filter has had its time."""
    rolling_s = stream.readout_s if stream.timing.shutter == "rolling" else 0
    return stream.period_s - settle_s - rolling_s - MARGIN_S


def hardware_synced(
    stream: Stream, colour_filter: SequencingFilter, settle_s: float
) -> Iterator[Capture]:
    if not stream.period_s:
        stream.start()
        stream.measure_period()
        stream.camera.stop()
    _check_period(stream, settle_s)
    stream.clock.sleep(colour_filter.arm() - stream.clock.now())
    stream.start()
    held: list[Capture] = []
    arrival = stream.require()
    try:
        for pulses in count(1):
            held.append(
                Capture(arrival, Colour((pulses - 1) % 3), stream.start_of_exposure(arrival))
            )
            if pulses > 1 and arrival.step != 1 and arrival.frame.number is not None:
                raise DoubtError(
                    "The camera loses frames. Check its cable, and the link's bandwidth."
                )
            position = colour_filter.position()
            # If no frame follows within a readout, no further pulse came before the answer.
            following = stream.next(stream.clock.now() + stream.readout_s + MARGIN_S)
            if following is None:
                if position != pulses % 3:
                    raise DoubtError(
                        "The filter does not follow the camera's pulses. Check the sync cable, "
                        "and that the camera sends one pulse a frame."
                    )
                while held:
                    yield held.pop(0)
            elif len(held) == MOST_HELD:
                held.append(Capture(following, Colour.RED, 0))
                raise DoubtError(
                    "The filter answers too slowly to confirm each field; "
                    "lower camera.frame_rate_hz."
                )
            arrival = following or stream.require()
    finally:
        stream.losses.unconfirmed += len(held)


def _check_period(stream: Stream, settle_s: float) -> None:
    if stream.exposure_s is None:
        raise RigError(
            "The camera does not report its exposure; hardware sync needs camera.exposure_ms."
        )
    lacking_s = stream.exposure_s - longest_exposure_s(stream, settle_s)
    if lacking_s > 1e-4:
        raise RigError(
            f"The camera runs at {1 / stream.period_s:.1f} frames/s, "
            "which leaves the filter no time to "
            f"settle. Set camera.frame_rate_hz below {1 / (stream.period_s + lacking_s):.1f}."
        )
