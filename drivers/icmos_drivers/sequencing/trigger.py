"""Gets one frame for each software trigger from a camera that may ignore some, or answer late."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

from icmos_drivers.errors import DoubtError
from icmos_drivers.sequencing.stream import MARGIN_S, Arrival, Stream

ARMING_S = 0.02  # allowed at first; a camera that needs longer is given longer
ARMING_ATTEMPTS = 4
FIRST_DELAY_S = 0.05  # from exposure to arrival, until it has been measured
JITTER_S, GRACE_S = 0.03, 0.015
DELAY_SPREAD = 1.25
KEPT_DELAYS = 9


@dataclass(frozen=True, slots=True)
class Answer:
    arrival: Arrival
    triggered_s: float
    repeats: int  # triggers before this one that had no answer in time


class Trigger:
    """Starts the stream when it is first used."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self._clock = stream, stream.clock
        self._delays_s = deque([FIRST_DELAY_S], maxlen=KEPT_DELAYS)
        self._arming_s: float | None = None
        self._owed = 0  # frames that may still come
        self._ready = False

    def expose(
        self,
        from_s: float,
        exposed: Callable[[], object] | None = None,
        undo: Callable[[], float] | None = None,
    ) -> Answer:
        """Take a frame whose exposure starts at `from_s` or later.

        `exposed` is called as each exposure ends. If the trigger has to be repeated after that,
        `undo` is called, and returns the new `from_s`.
        """
        if not self._ready:
            self._arm()
        answer = self._until_answered(from_s, exposed, undo)
        # A frame that is still owed would pass for the next one, unless its timestamp shows it up.
        self._ready = not self._owed or answer.arrival.frame.camera_s is not None
        self._owed = 0
        return answer

    def _arm(self) -> None:
        """Start afresh, and spend a frame on learning the camera's numbering, clock and delay."""
        stream, arming_s = self._stream, self._arming_s or ARMING_S
        for _ in range(ARMING_ATTEMPTS):
            stream.start()
            self._owed, first_s = 0, self._clock.now() + arming_s
            answer = self._until_answered(first_s)
            stream.losses.transition += 1
            if not answer.repeats:
                self._arming_s = self._arming_s or arming_s
                self._delays_s = deque([self._delays_s[-1]], maxlen=KEPT_DELAYS)
                return
            # It was slow either to arm or to deliver, so allow for both.
            arming_s = answer.triggered_s - stream.timeline.started_s
            self._delays_s = deque([answer.arrival.fetched_s - first_s], maxlen=KEPT_DELAYS)
        raise DoubtError("The camera ignores many triggers. Check its trigger settings.")

    def _until_answered(
        self,
        from_s: float,
        exposed: Callable[[], object] | None = None,
        undo: Callable[[], float] | None = None,
    ) -> Answer:
        stream, clock, repeats = self._stream, self._clock, 0
        exposure_s, waited_s = stream.exposure_s or 0, 0.0
        while True:
            self._wait_with_empty_queue(from_s)
            triggered_s = clock.now()
            stream.camera.trigger()
            self._owed += 1
            if exposed:
                clock.sleep(exposure_s + MARGIN_S)
                exposed()
            waiting_from_s = clock.now()
            delay_s = DELAY_SPREAD * median(self._delays_s) * 2**repeats
            patience_s = min(exposure_s + delay_s + JITTER_S, stream.timeout_s)
            # The second wait counts from the end of the first, in case this computer had stalled.
            arrival = self._answer(triggered_s, triggered_s + patience_s) or self._answer(
                triggered_s, clock.now() + GRACE_S
            )
            if arrival:
                if not exposed or arrival.fetched_s > waiting_from_s + MARGIN_S:
                    self._delays_s.append(
                        max(arrival.fetched_s - triggered_s - exposure_s, MARGIN_S)
                    )
                return Answer(arrival, triggered_s, repeats)
            stream.losses.lost += 1
            repeats, waited_s = repeats + 1, waited_s + clock.now() - triggered_s
            if waited_s > stream.timeout_s and repeats > 1:
                raise stream.silence()
            from_s = undo() if undo else clock.now()

    def _wait_with_empty_queue(self, until_s: float) -> None:
        self._clock.sleep(until_s - self._clock.now())
        while self._stream.next(until_s):
            self._stream.losses.stale += 1
            if not self._owed:
                raise DoubtError(
                    "The camera sends frames that nobody triggered. If it cannot be triggered, "
                    'set camera.sync = "free-running".'
                )
            self._stream.losses.lost -= 1  # given up for lost, it has come after all
            self._owed -= 1

    def _answer(self, triggered_s: float, deadline_s: float) -> Arrival | None:
        stream, exposure = self._stream, self._stream.camera.exposure_s
        while arrival := stream.next(deadline_s):
            # A skipped number is an owed frame that will never come.
            self._owed = max(1, self._owed - (arrival.step or 1) + 1)
            too_soon = exposure is not None and arrival.fetched_s < triggered_s + exposure.value / 2
            if not (too_soon or arrival.due_s < triggered_s - MARGIN_S):
                self._owed -= 1
                return arrival
            stream.losses.stale += 1
            if self._owed > 1:
                stream.losses.lost -= 1
                self._owed -= 1
            elif self._clock.now() > deadline_s:
                break
        return None
