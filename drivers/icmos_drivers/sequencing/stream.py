"""A camera's frames in time, with an account of every one that does not become a field."""

from dataclasses import dataclass, replace
from typing import cast

from icmos_drivers.clock import Clock
from icmos_drivers.config import Timing
from icmos_drivers.devices import Camera, Control, Frame, PacedCamera
from icmos_drivers.errors import DoubtError, RigError
from icmos_drivers.field import Colour
from icmos_drivers.sequencing.timeline import Elapsed, Timeline

SLICE_S = 0.05  # waits are cut this fine, so that a stop request is seen
MARGIN_S = 0.002  # for the delays of a trigger or a sync pulse, and for clock error
USUAL_READOUT_S = 0.010  # a NOCTURN's, at 100 Hz
LONGEST_BACKLOG = 1000  # frames
LINK_SHARE = 0.8  # of its link that a camera should fill, so that a queue drains
JUMPING_FRAMES, CHANGING_FRAMES = 2, 4  # after a new setting, whose numbers or period may be odd
MOST_SKIPS, SKIPPED_SHARE = 8, 0.08  # more gaps in the numbers than chance would give


@dataclass(slots=True)
class Losses:
    """Camera frames that gave no field. Frames missed during a gap count only as its length."""

    lost: int = 0  # never arrived, or arrived incomplete
    transition: int = 0  # exposed, or perhaps exposed, while the filter or a setting was changing
    stale: int = 0  # arrived too late to be trusted, or unasked
    unconfirmed: int = 0  # the filter did not confirm their colour


@dataclass(frozen=True, slots=True)
class Arrival:
    frame: Frame
    fetched_s: float
    due_s: float  # when it would have come with no delay
    step: int | None  # frames since the last: 1 if nothing is missing, None if it cannot be told
    earliest_s: float  # `due_s` is no earlier than this, if `timed`
    late_s: float  # it has waited at least this long
    timed: bool  # by the camera's clock, or by a frame rate that is known and not just measured

    @property
    def skips(self) -> bool:
        """Whether frames are, or may be, missing before it."""
        return self.step != 1 and (self.step is not None or self.frame.number is not None)


@dataclass(frozen=True, slots=True)
class Capture:
    """A frame and its colour."""

    arrival: Arrival
    colour: Colour
    started_s: float  # of the exposure
    missed: int = 0  # filter steps since the last capture that gave no field
    doubtful: bool = False  # the colour rests on a count, and that count may have slipped
    certain: bool = True  # false if an unseen queue could have made the colour wrong


class Stream:
    def __init__(self, camera: Camera, timing: Timing, clock: Clock, losses: Losses) -> None:
        self.camera, self.timing, self.clock, self.losses = camera, timing, clock, losses
        self.readout_s = timing.readout_ms / 1e3 if timing.readout_ms else USUAL_READOUT_S
        self.period_s = 0.0  # between free-running frames, once measured
        self.stretch: float | None = None  # true period to stated one, once the two agree
        self.slowed_to_hz: float | None = None
        self.suspect = False  # frames have been falling behind
        self.trusts_timestamps = timing.timestamps
        self.timeline = Timeline()
        self.exposures_s: tuple[float, ...] | None = None  # wanted for red, green and blue
        self._asked_exposure_s: float | None = None
        self._since_change = CHANGING_FRAMES
        self._changed_period_s = 0.0  # since a new setting
        self._forget()

    def _forget(self) -> None:
        self._last: Arrival | None = None
        self._arrivals = self._skips = 0

    @property
    def exposure_s(self) -> float | None:
        """As the camera reports it, or else as the rig file declares it."""
        if self.camera.exposure_s:
            return self.camera.exposure_s.value
        return self.exposures_s[0] if self.exposures_s else None

    @property
    def timeout_s(self) -> float:
        return self.timing.timeout_ms / 1e3 + max(self.period_s, self.exposure_s or 0)

    @property
    def frame_rate(self) -> Control | None:
        rate = getattr(self.camera, "frame_rate", None)  # only a `PacedCamera` has one
        return rate if isinstance(rate, Control) else None

    @property
    def stated_period_s(self) -> float | None:
        """From the rate that the camera reports, or else that the rig file declares."""
        rate_hz = self.frame_rate.value if self.frame_rate else self.timing.frame_rate_hz
        if not rate_hz:
            return None
        return max(1 / rate_hz, min(self.exposures_s or [self.exposure_s or 0]))

    def slow_to(self, rate_hz: float) -> None:
        self.camera.stop()
        cast(PacedCamera, self.camera).set_frame_rate(rate_hz)
        self.slowed_to_hz = rate_hz

    def start(self) -> None:
        """Start afresh, with nothing waiting."""
        self.camera.stop()
        self._forget()
        self.camera.start()
        self.timeline.started_s = self.clock.now()

    def expose_for(self, colour: Colour) -> bool:
        """Give the camera this colour's exposure, and tell whether that was a change."""
        if (
            not (self.exposures_s and self.camera.exposure_s)
            or self.exposures_s[colour] == self._asked_exposure_s
        ):
            return False
        self.camera.set_exposure(self.exposures_s[colour])
        self._asked_exposure_s = self.exposures_s[colour]
        self.expect_number_jump()
        return True

    def expect_number_jump(self) -> None:
        """Some cameras skip frame numbers when a setting changes, with nothing lost."""
        self._since_change = 0

    def next(self, until_s: float) -> Arrival | None:
        while True:
            self.clock.sleep(0)
            left_s = until_s - self.clock.now()
            if frame := self.camera.fetch(min(max(left_s, 0), SLICE_S)):
                return self._note(frame)
            if left_s <= SLICE_S:
                return None

    def require(self) -> Arrival:
        if arrival := self.next(self.clock.now() + self.timeout_s):
            return arrival
        raise self.silence()

    def silence(self) -> DoubtError:
        return DoubtError(
            f"The camera {self.camera.name} sends no whole frames. Check its cable and its power, "
            "the link's bandwidth, and camera.sync."
        )

    def backlog(self, suspect: bool = True) -> DoubtError:
        """With `suspect`, the next start takes a long look at the link."""
        self.suspect = suspect
        return DoubtError(
            "The camera's frames fall behind. Check the link's bandwidth and "
            "camera.frame_rate_hz; if its clock is unreliable, set camera.timestamps = false."
        )

    def discard_until(self, instant_s: float) -> None:
        """Keep the queue empty until then, so that the next frame is known to arrive later."""
        overdue = 0
        while self.next(instant_s):
            self.losses.transition += 1
            overdue += self.clock.now() > instant_s
            if overdue > LONGEST_BACKLOG:
                raise DoubtError(
                    "The camera sends frames faster than they can be read; "
                    "lower camera.frame_rate_hz."
                )

    def start_of_exposure(self, arrival: Arrival) -> float:
        return arrival.due_s - self.readout_s - (self.exposure_s or 0)

    def _note(self, frame: Frame) -> Arrival:
        now, last, timeline = self.clock.now(), self._last, self.timeline
        if last and _clock_ran_backwards(last.frame, frame):
            self.trusts_timestamps = False
        if not self.trusts_timestamps:
            frame = replace(frame, camera_s=None)
        step = self._step(last.frame, frame) if last else None
        self._since_change += 1
        if last:
            timeline.place(now, self._elapsed(last.frame, frame, step or 1))
        else:
            timeline.place_first(now)
        timed = frame.camera_s is not None or self.stretch is not None
        earliest_s = timeline.earliest_s if timed else timeline.due_s
        self._last = Arrival(
            frame, now, timeline.due_s, step, earliest_s, now - timeline.latest_s, timed
        )
        if self.timing.sync != "software":  # which counts its own unanswered triggers
            self._count(self._last)
        return self._last

    def _count(self, arrival: Arrival) -> None:
        missing = (arrival.step or 1) - 1
        self.losses.lost += missing
        self._arrivals, self._skips = self._arrivals + 1, self._skips + bool(missing)
        # With no clock to go by, gaps in the numbers are the only sign of a full queue.
        blind = not arrival.timed and (self.period_s or not self.stated_period_s)
        if blind and self._skips >= max(MOST_SKIPS, SKIPPED_SHARE * self._arrivals):
            self.losses.stale += 1
            raise slow_link(self._arrivals / (arrival.fetched_s - self.timeline.started_s))

    def _step(self, last: Frame, frame: Frame) -> int | None:
        step = None
        if frame.number is not None and last.number is not None:
            step = _rise(last.number, frame.number)
        if step and step > 1 and self._since_change < JUMPING_FRAMES:
            step = None
        if frame.camera_s is None or last.camera_s is None or not self.period_s:
            self._changed_period_s = 0.0
            return step
        # A grabber may number only the frames that it sends, but timestamps show what is missing.
        seconds = frame.camera_s - last.camera_s
        if self._since_change < CHANGING_FRAMES:
            self._changed_period_s = max(0, seconds / (step or 1))
            return step
        periods = seconds / (self._changed_period_s or self.period_s)
        if periods > (step or 1) + 0.5 and abs(periods - round(periods)) < 0.1:
            return round(periods)
        return step

    def _elapsed(self, last: Frame, frame: Frame, step: int) -> Elapsed | None:
        if frame.camera_s is not None and last.camera_s is not None:
            return Elapsed.stamped(frame.camera_s - last.camera_s)
        if not self.period_s:
            return None
        stated_s = (self.stated_period_s or 0) * (self.stretch or 0)
        period_s = stated_s or self.period_s
        longest_s = max([period_s, *(self.exposures_s or ())])
        exact = bool(stated_s) and not self.slowed_to_hz
        return Elapsed.counted(step * period_s, step * longest_s, exact)


def slow_link(arriving_hz: float, made_hz: float | None = None) -> RigError:
    made = f"makes {made_hz:.4g}" if made_hz else "makes more"
    return RigError(
        f"The link from the camera is too slow: it carries {arriving_hz:.4g} frames/s and the "
        f"camera {made}, so frames queue and would get the wrong colours. On the camera itself, "
        f"set a rate below {LINK_SHARE * arriving_hz:.3g}, and put it in camera.frame_rate_hz; or "
        "choose a smaller region or pixel format."
    )


def interval_s(earlier: Arrival, later: Arrival) -> float:
    if earlier.frame.camera_s is None or later.frame.camera_s is None:
        return later.fetched_s - earlier.fetched_s
    return later.frame.camera_s - earlier.frame.camera_s


def _clock_ran_backwards(earlier: Frame, later: Frame) -> bool:
    """Some producers' timestamps wrap every second. A stray old frame is another matter."""
    if earlier.camera_s is None or later.camera_s is None:
        return False
    stray = (
        earlier.number is not None and later.number is not None and later.number < earlier.number
    )
    return later.camera_s <= earlier.camera_s and not stray


def _rise(earlier: int, later: int) -> int | None:
    if (earlier, later) == (65535, 1):  # GigE Vision's 16-bit numbers wrap, and skip zero
        return 1
    return later - earlier if later > earlier else None
