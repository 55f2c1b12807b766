"""Hardware sync: a pulse at the end of each exposure steps the filter through its own sequence.

Counting from a known start gives each frame a colour. A count cannot see a missed pulse, or the
loss of the very first frame, so a field is released only once the filter's position bears it out.
"""

from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import count

from icmos_drivers.devices import SequencingFilter
from icmos_drivers.errors import DoubtError, RigError
from icmos_drivers.field import Colour
from icmos_drivers.sequencing.pace import find_pace
from icmos_drivers.sequencing.stream import MARGIN_S, Capture, Stream

MOST_HELD = 6  # fields that may wait for the filter's word
NOTABLE_DELAY_S = 0.005


def longest_exposure_s(stream: Stream, settle_s: float) -> float:
    """What is left of a frame period once the filter has had its time."""
    rolling_s = stream.readout_s if stream.timing.shutter == "rolling" else 0
    return stream.period_s - settle_s - rolling_s - MARGIN_S


def hardware_synced(
    stream: Stream, colour_filter: SequencingFilter, settle_s: float
) -> Iterator[Capture]:
    if stream.suspect or not stream.period_s:
        find_pace(stream)
    _check_period(stream, settle_s)
    if _leeway_s(stream) < NOTABLE_DELAY_S:
        # Frames may be arriving after the next pulse, which a missed first pulse would conceal.
        with closing(_confirmed(stream, colour_filter)) as trial:
            next(trial)
            stream.losses.transition += 1
    yield from _confirmed(stream, colour_filter)


def _leeway_s(stream: Stream) -> float:
    """How long a frame may certainly wait, and still be in before the next pulse."""
    transit_s = stream.timeline.quickest_start_s - (stream.exposure_s or 0)
    return stream.period_s - (stream.readout_s if stream.timing.readout_ms else transit_s)


def _confirmed(stream: Stream, colour_filter: SequencingFilter) -> Generator[Capture, None, None]:
    stream.camera.stop()
    stream.clock.sleep(colour_filter.arm() - stream.clock.now())
    stream.start()
    held: list[Capture] = []
    arrival = stream.require()
    try:
        for pulses in count(1):
            held.append(
                Capture(arrival, Colour((pulses - 1) % 3), stream.start_of_exposure(arrival))
            )
            if pulses > 1 and arrival.skips:
                raise DoubtError(
                    "The camera loses frames. Check its cable, and the link's bandwidth."
                )
            position = colour_filter.position()
            # If no frame follows within a readout, no further pulse came before the answer.
            following = stream.next(stream.clock.now() + stream.readout_s + MARGIN_S)
            # That does not hold for a frame that has waited in a queue, where the next may be too.
            waited_s = arrival.fetched_s - (arrival.due_s if pulses > 1 else arrival.earliest_s)
            queued = waited_s > max(_leeway_s(stream) / 2, NOTABLE_DELAY_S)
            if following is None and not queued:
                if position != pulses % 3:
                    raise _not_following()
                while held:
                    yield held.pop(0)
            elif len(held) == MOST_HELD:
                stream.losses.unconfirmed += following is not None
                raise stream.backlog() if queued and following is None else _answers_slowly()
            arrival = following or stream.require()
    finally:
        stream.losses.unconfirmed += len(held)


def _not_following() -> DoubtError:
    return DoubtError(
        "The filter does not follow the camera's pulses. Check the sync cable, that the camera "
        "sends one pulse a frame, and that the link carries each frame well within a period."
    )


def _answers_slowly() -> DoubtError:
    return DoubtError(
        "The filter answers too slowly to confirm each field; lower camera.frame_rate_hz."
    )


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
