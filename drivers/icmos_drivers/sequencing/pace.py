"""Finds a free-running camera's frame period, and slows it to what its link can carry."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from icmos_drivers.errors import RigError
from icmos_drivers.sequencing.stream import (
    LINK_SHARE,
    MARGIN_S,
    Arrival,
    Stream,
    interval_s,
    slow_link,
)

FEWEST_FRAMES, MOST_FRAMES = 6, 48
SPAN = 4  # frames over which arrivals are timed, which thins their jitter
UNTIMED_WATCH_S = 3.0  # with no clock to go by, only an overflowing queue shows a slow link
ATTEMPTS = 5
CLOSE, ROUGH = 1.003, 1.05  # ratios within which two periods agree
WRONG_CLOCK = 1.25  # a wrong tick rate is out by more than this


@dataclass(frozen=True, slots=True)
class _Periods:
    arriving_s: float
    scatter_s: float  # of `arriving_s`
    stamped_s: float | None = None  # between the frames that the camera made
    stamps_run_fast: bool = False
    queued: bool = False  # the timestamps show a delay that stands

    def slower_than(self, period_s: float, ratio: float) -> bool:
        return self.arriving_s - self.scatter_s > period_s * ratio

    def faster_than(self, period_s: float, ratio: float) -> bool:
        return self.arriving_s + self.scatter_s < period_s / ratio


def find_pace(stream: Stream) -> None:
    """Start the stream, and return once its frames arrive as fast as they are made."""
    second_look = False
    for _ in range(ATTEMPTS):
        stream.period_s, stream.stretch = 0.0, None
        stream.start()
        seen, stated_s = _watch(stream), stream.stated_period_s
        # Frames also come too fast while they catch up after a stall, so that needs a second look.
        outruns = bool(stated_s and seen.faster_than(stated_s, CLOSE**3))
        misstated = outruns and (not seen.stamped_s or stream.timing.sync == "self-stepping")
        if (seen.stamps_run_fast or misstated) and not second_look:
            second_look = True
        elif seen.stamps_run_fast:
            stream.trusts_timestamps = False
        elif made_s := _outpaced_period_s(stream, seen):
            if not _slow_down(stream, seen):
                raise slow_link(1 / seen.arriving_s, 1 / made_s)
        elif not (misstated and _slow_down(stream, seen)):
            stream.period_s, stream.suspect = seen.stamped_s or seen.arriving_s, False
            if stated_s and not outruns and not seen.slower_than(stated_s, ROUGH):
                # A slowed camera leaves its link idle, so frames arrive at its true period.
                stream.stretch = seen.arriving_s / stated_s if stream.slowed_to_hz else 1.0
            return
    raise RigError(
        "The camera's frames do not arrive at the rate that it is set to. Check the link's "
        "bandwidth, and lower camera.frame_rate_hz."
    )


def _outpaced_period_s(stream: Stream, seen: _Periods) -> float | None:
    """The camera's period, if its frames arrive more slowly than that."""
    stated_s = stream.stated_period_s
    if seen.stamped_s is None:
        ratio = ROUGH if stream.slowed_to_hz else CLOSE
        return stated_s if stated_s and seen.slower_than(stated_s, ratio) else None
    if seen.queued or seen.slower_than(seen.stamped_s, CLOSE):
        return seen.stamped_s
    # Some grabbers stamp a frame only as they send it.
    return (
        stated_s if stated_s and _rate_rules(stream) and seen.slower_than(stated_s, ROUGH) else None
    )


def _rate_rules(stream: Stream) -> bool:
    """A long exposure slows a camera by more than can be foretold."""
    exposure = stream.camera.exposure_s
    readout_s = stream.readout_s if stream.frame_rate else 0  # a declared rate is the real one
    return not exposure or (stream.stated_period_s or 0) > exposure.value + readout_s


def _slow_down(stream: Stream, seen: _Periods) -> bool:
    rate, wanted_hz = stream.frame_rate, LINK_SHARE / seen.arriving_s
    if rate is None or rate.lowest == rate.highest or rate.lowest >= 1 / seen.arriving_s:
        return False
    stream.slow_to(min(max(wanted_hz, rate.lowest), rate.highest))
    return True


def _watch(stream: Stream) -> _Periods:
    """A few frames are enough if they come on time, and nothing has raised a suspicion."""
    arrivals: list[Arrival] = []
    while True:
        arrivals.append(last := stream.require())
        stream.losses.transition += 1
        if len(arrivals) < FEWEST_FRAMES:
            continue
        took_s = last.fetched_s - arrivals[0].fetched_s
        if last.frame.camera_s is None and not stream.stated_period_s:
            if took_s >= UNTIMED_WATCH_S:
                return _measure(arrivals)
        elif len(arrivals) >= MOST_FRAMES:
            return _measure(arrivals)
        elif not stream.suspect:
            stamped_s = _stamped_period_s(arrivals)
            stated_s = stream.stated_period_s if not stamped_s or _rate_rules(stream) else None
            mean_s, error_s = took_s / (len(arrivals) - 1), MARGIN_S / (len(arrivals) - 1)
            if all(abs(mean_s - own_s) <= error_s for own_s in (stamped_s, stated_s) if own_s):
                return _Periods(mean_s, error_s, stamped_s)


def _measure(arrivals: list[Arrival]) -> _Periods:
    """Medians, since neither a stall nor a lost frame says that the link is slow."""
    pairs = list(zip(arrivals, arrivals[SPAN:], strict=False))
    spans_s = [(later.fetched_s - earlier.fetched_s) / SPAN for earlier, later in pairs]
    arriving_s = median(spans_s)
    scatter_s = median(abs(span_s - arriving_s) for span_s in spans_s)
    if (stamped_s := _stamped_period_s(arrivals)) is None:
        return _Periods(arriving_s, scatter_s)
    stamped_span_s = median(interval_s(*pair) / SPAN for pair in pairs)
    queued = min(arrival.late_s for arrival in arrivals[MOST_FRAMES // 2 :]) > stamped_s
    queued &= all(span_s > 0.75 * arriving_s for span_s in spans_s)  # and it is not catching up
    quickest_s = min(interval_s(*pair) for pair in pairwise(arrivals))
    queued &= (arriving_s + scatter_s) * ROUGH > quickest_s  # even slowly
    fast = stamped_span_s > WRONG_CLOCK * (arriving_s + scatter_s)
    return _Periods(arriving_s, scatter_s, stamped_s, fast, queued)


def _stamped_period_s(arrivals: list[Arrival]) -> float | None:
    if any(arrival.frame.camera_s is None for arrival in arrivals):
        return None
    return median(interval_s(a, b) / (b.step or 1) for a, b in pairwise(arrivals))
