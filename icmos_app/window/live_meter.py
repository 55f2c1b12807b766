"""Measures the picture on show in the background, and keeps a log of what it finds."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from icmos_app.lab.meter import Meter, Result
from icmos_app.lab.regions import Area
from icmos_app.lab.tables import FLAT_FIGURES, Row, result_row
from icmos_app.pipeline.frame import Frame

FOLLOWED_SAMPLES, LOGGED_SAMPLES = 12, 3000
BUSIEST_SHARE = 0.04  # of one core; many or large regions are measured less often instead
LONGEST_REST_S = 1.0


@dataclass(frozen=True, slots=True)
class Sample:
    taken_s: float  # on the `time.perf_counter` clock
    facts: Row
    results: list[Result]


class LiveMeter:
    def __init__(self) -> None:
        self.results: list[Result] = []
        self.log = deque[Sample](maxlen=LOGGED_SAMPLES)
        self._meter, self._worker = Meter(FOLLOWED_SAMPLES), ThreadPoolExecutor(1, "icmos-meter")
        self._running: Future[Sample] | None = None
        self._frame: Frame | None = None
        self._areas: Sequence[Area] = ()
        self._rested_s = 0.0
        self._epoch: int | None = None
        self._unsettled: Frame | None = None

    def poll(self, frame: Frame | None, areas: Sequence[Area], held: bool) -> bool:
        """Tell whether `results` have changed. With no frame there are none.

        A frame that is `held` on the screen is always measured.
        """
        earlier = self.results
        if self._running and self._running.done():
            done, self._running = self._running, None
            self.log.append(done.result())
            self.results = self.log[-1].results
        free = not self._running and time.perf_counter() >= self._rested_s
        if frame and frame.raw.last.position is None and frame.raw.last.epoch != self._epoch:
            # A rig's first frame has no memory behind it, and its figures would outlast it.
            self._epoch, self._unsettled = frame.raw.last.epoch, None if frame.age else frame
        if frame is None or (frame is self._unsettled and not held):
            self.results, self._frame = self.results and [], None
        elif free and (_is_news(frame, self._frame, held) or areas != self._areas):
            self._frame, self._areas = frame, areas
            self._running = self._worker.submit(self._measure, frame, areas)
        return self.results is not earlier

    def rows(self) -> Iterator[Row]:
        """The log as it is now, which any thread may then read."""
        figures, log = (*FLAT_FIGURES, "mtf50"), list(self.log)
        return ({**s.facts, **result_row(result, figures)} for s in log for result in s.results)

    def close(self) -> None:
        self._worker.shutdown()

    def _measure(self, frame: Frame, areas: Sequence[Area]) -> Sample:
        started_s, field = time.thread_time(), frame.raw.middle
        self._meter.add(frame, areas)
        results, now_s = self._meter.results(latest=True), time.perf_counter()
        self._rested_s = now_s + min(
            (time.thread_time() - started_s) / BUSIEST_SHARE, LONGEST_REST_S
        )
        facts: Row = {"time_ns": field.time_ns, "mode": field.profile.mode, "lux": field.lux}
        return Sample(now_s, {**facts, "exposure_s": field.exposure_s, "gain": field.gain}, results)


def _is_news(frame: Frame, last: Frame | None, held: bool) -> bool:
    """Frames that share a field share its noise, and would flatter the SNR."""
    if last is None or frame.raw.last.epoch != last.raw.last.epoch:
        return True
    overlaps = 0 < frame.raw.last.counter - last.raw.last.counter < 3
    return frame is not last and (held or not overlaps)
