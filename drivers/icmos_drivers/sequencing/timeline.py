"""Ties a camera's time to ours. Arrival cannot: a frame may have waited in a grabber's queue."""

from collections import deque
from dataclasses import dataclass

CLOCK_DRIFT = 5e-4  # how much faster or slower than ours a camera's clock may run
PERIOD_ERROR = 0.02  # of a frame period that was only measured
KEPT_STARTS = 3


@dataclass(frozen=True, slots=True)
class Elapsed:
    """The camera's time from one frame to the next."""

    least_s: float
    most_s: float
    likely_most_s: float  # generous, where `most_s` rests on a stated rate that may be a little off

    @classmethod
    def stamped(cls, seconds: float) -> "Elapsed":
        most_s = seconds * (1 + CLOCK_DRIFT)
        return cls(seconds * (1 - CLOCK_DRIFT), most_s, most_s)

    @classmethod
    def counted(cls, shortest_s: float, longest_s: float, exact: bool) -> "Elapsed":
        generous_s = longest_s * (1 + PERIOD_ERROR)
        most_s = longest_s * (1 + CLOCK_DRIFT) if exact else generous_s
        return cls(shortest_s * (1 - CLOCK_DRIFT), most_s, generous_s)


class Timeline:
    """When the newest frame would have arrived, had it not waited. The quickest frame shows it."""

    def __init__(self) -> None:
        self.started_s = 0.0
        self.due_s = 0.0  # the best estimate, which in time takes a standing delay for drift
        self.earliest_s = 0.0  # a bound, which never does, and so loosens until the next start
        self.latest_s = 0.0  # a frame that comes after this has certainly waited
        self._first_waits_s = deque[float](maxlen=KEPT_STARTS)

    @property
    def quickest_start_s(self) -> float:
        """From a start to its first frame."""
        return min(self._first_waits_s)

    def place_first(self, now_s: float) -> None:
        """A start empties every queue, but a first frame that is slower than usual has waited."""
        self._first_waits_s.append(now_s - self.started_s)
        self.due_s = self.latest_s = now_s
        self.earliest_s = self.started_s + self.quickest_start_s

    def place(self, now_s: float, elapsed: Elapsed | None) -> None:
        if elapsed is None:
            self.due_s = self.latest_s = now_s
            return
        self.earliest_s = min(now_s, self.earliest_s + elapsed.least_s)
        self.latest_s = min(now_s, self.latest_s + elapsed.most_s)
        self.due_s = min(now_s, self.due_s + elapsed.likely_most_s)
