"""A camera's frames in time, with an account of every one that does not become a field."""

import math
from collections import deque
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

from icmos_drivers.clock import Clock
from icmos_drivers.config import Timing
from icmos_drivers.devices import Camera, Frame
from icmos_drivers.errors import DoubtError
from icmos_drivers.field import Colour

SLICE_S = 0.05  # waits are cut this fine, so that a stop request is seen
CLOCK_DRIFT = 5e-4  # how much slower than ours a camera's clock may run
MARGIN_S = 0.002  # for the delays of a trigger or a sync pulse, and for clock error
USUAL_READOUT_S = 0.010  # a NOCTURN's, at 100 Hz
TIMED_FRAMES = 6
RECENT_FRAMES = 32
LONGEST_BACKLOG = 1000  # frames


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
    step: int | None  # rise in frame number: 1 if nothing is missing, None if it cannot be told


@dataclass(frozen=True, slots=True)
class Capture:
    """A frame and its colour."""

    arrival: Arrival
    colour: Colour
    started_s: float  # of the exposure
    missed: int = 0  # filter steps since the last capture that gave no field
    doubtful: bool = False  # the colour rests on a count, and that count may have slipped


class Stream:
    def __init__(self, camera: Camera, timing: Timing, clock: Clock, losses: Losses) -> None:
        self.camera, self.timing, self.clock, self.losses = camera, timing, clock, losses
        self.readout_s = timing.readout_ms / 1e3 if timing.readout_ms else USUAL_READOUT_S
        self.period_s = 0.0  # between free-running frames, once measured
        self.exposures_s: tuple[float, ...] | None = None  # wanted for red, green and blue
        self._asked_exposure_s: float | None = None
        self._may_jump = 0
        self._trusts_timestamps = timing.timestamps
        self._forget()

    def _forget(self) -> None:
        self._last: Arrival | None = None
        self._clock_offset_s = math.inf
        self._periods, self._recent = 0, deque[tuple[int, float]](maxlen=RECENT_FRAMES)

    @property
    def exposure_s(self) -> float | None:
        """As the camera reports it, or else as the rig file declares it."""
        if self.camera.exposure_s:
            return self.camera.exposure_s.value
        return self.exposures_s[0] if self.exposures_s else None

    @property
    def timeout_s(self) -> float:
        return self.timing.timeout_ms / 1e3 + max(self.period_s, self.exposure_s or 0)

    def start(self) -> None:
        self._forget()
        self.camera.start()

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
        self._may_jump = 2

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

    def measure_period(self) -> None:
        """Time a few free-running frames, by the camera's clock if it has one."""
        arrivals = [self.require() for _ in range(TIMED_FRAMES)]
        self.losses.transition += len(arrivals)
        self.period_s = median(interval_s(a, b) / (b.step or 1) for a, b in pairwise(arrivals))

    def start_of_exposure(self, arrival: Arrival) -> float:
        return arrival.due_s - self.readout_s - (self.exposure_s or 0)

    def _note(self, frame: Frame) -> Arrival:
        now, last = self.clock.now(), self._last
        if last and _clock_ran_backwards(last.frame, frame):
            self._trusts_timestamps = False
        if not self._trusts_timestamps:
            frame = replace(frame, camera_s=None)
        step = None
        if last and frame.number is not None and last.frame.number is not None:
            step = _rise(last.frame.number, frame.number)
        if step and step > 1 and self._may_jump:
            step = None
        self._may_jump = max(0, self._may_jump - 1)
        if self.timing.sync != "software":  # which counts its own unanswered triggers
            self.losses.lost += (step or 1) - 1
        self._last = Arrival(frame, now, self._due_s(frame, now, step), step)
        return self._last

    def _due_s(self, frame: Frame, now: float, step: int | None) -> float:
        """The quickest delivery so far ties the camera's clock, or else its numbering, to ours."""
        if frame.camera_s is not None:
            drift_s = CLOCK_DRIFT * (now - self._last.fetched_s) if self._last else 0
            self._clock_offset_s = min(self._clock_offset_s + drift_s, now - frame.camera_s)
            return frame.camera_s + self._clock_offset_s
        if step is None or not self.period_s:
            self._recent.clear()
        # The period is only roughly known, so old frames are forgotten before its error adds up.
        self._periods += step or 0
        self._recent.append((self._periods, now))
        period_s = max([self.period_s, *(self.exposures_s or ())])
        return min(then + (self._periods - periods) * period_s for periods, then in self._recent)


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
