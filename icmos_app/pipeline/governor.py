"""Decides how many frames a cycle the computer can keep up with: one, two or three."""

from collections import deque
from statistics import median

JUDGED_CYCLES = 6
TOO_BUSY, ROOMY = 0.9, 0.55  # a frame's time, as a share of a cycle's
FIRST_REST_CYCLES = 50  # before it tries again for a rate that it had to give up


class Governor:
    def __init__(self) -> None:
        self.frames_a_cycle = 1
        self._work_s, self._periods_s = (deque[float](maxlen=JUDGED_CYCLES) for _ in range(2))
        self._rest, self._next_rest = 0, FIRST_REST_CYCLES

    def note(self, work_s: float, period_s: float) -> None:
        """Call it once a cycle. Frames overlap, so each may take nearly a whole cycle."""
        self._work_s.append(work_s)
        self._periods_s.append(period_s)
        self._rest -= 1
        if len(self._work_s) < JUDGED_CYCLES:
            return
        work_s, period_s = median(self._work_s), median(self._periods_s)
        if work_s > TOO_BUSY * period_s and self.frames_a_cycle > 1:
            self._rest, self._next_rest = self._next_rest, min(2 * self._next_rest, 3000)
            self._change(-1)
        elif work_s < ROOMY * period_s and self.frames_a_cycle < 3 and self._rest <= 0:
            self._change(1)

    def _change(self, step: int) -> None:
        self.frames_a_cycle += step
        self._work_s.clear()
