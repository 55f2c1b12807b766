"""Keeps track of how often, and how late, pictures reach the screen."""

import time
from collections import deque
from statistics import fmean

REMEMBERED = 20  # pictures
STALE_AFTER_S = 1.0
STALE_AFTER_INTERVALS = 3  # so that a slow rig is not called stale between its frames


class Pace:
    def __init__(self) -> None:
        self._shown_s = deque[float](maxlen=REMEMBERED)
        self._delays_s = deque[float](maxlen=REMEMBERED)

    def note(self, arrived_s: float) -> None:
        """A picture whose last field arrived at that time has just been painted."""
        self._shown_s.append(time.perf_counter())
        self._delays_s.append(self._shown_s[-1] - arrived_s)

    @property
    def frames_per_s(self) -> float:
        span_s = self._shown_s[-1] - self._shown_s[0] if self._shown_s else 0
        return (len(self._shown_s) - 1) / span_s if span_s else 0.0

    @property
    def delay_s(self) -> float:
        return fmean(self._delays_s or [0])

    @property
    def patience_s(self) -> float:
        """How long a picture may stay up before it counts as stale."""
        rate = self.frames_per_s
        return max(STALE_AFTER_S, STALE_AFTER_INTERVALS / rate if rate else 0)
