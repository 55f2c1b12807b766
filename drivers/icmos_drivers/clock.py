"""The one clock that a rig's waits go through, so that a stop request ends any of them."""

import time
from threading import Event


class StoppedError(Exception):
    """A wait was cut short because the rig is being stopped."""


class Clock:
    def __init__(self) -> None:
        self.stop = Event()

    def now(self) -> float:
        # `time.monotonic` ticks only every 16 ms on Windows before Python 3.13.
        return time.perf_counter()

    def sleep(self, seconds: float) -> None:
        """Raise `StoppedError` if `stop` is set, even when there is no time left to wait."""
        if self.stop.wait(max(0.0, seconds)):
            raise StoppedError

    def pause(self, seconds: float) -> None:
        """A short wait that no stop request cuts."""
        time.sleep(seconds)

    def unix_ns(self, instant: float) -> int:
        return time.time_ns() - round(1e9 * (self.now() - instant))
