import pytest

from icmos_drivers.clock import Clock, StoppedError


class VirtualClock(Clock):
    """Time passes only when somebody waits, so hours of a rig's life take seconds."""

    def __init__(self):
        super().__init__()
        self.time_s = 0.0
        self.alarms = []  # (instant, action), run by the waiting thread

    def now(self):
        return self.time_s

    def pause(self, seconds):
        self.time_s += max(0, seconds)

    def sleep(self, seconds):
        if self.stop.is_set():
            raise StoppedError
        self.pause(seconds)
        for alarm in [alarm for alarm in self.alarms if alarm[0] <= self.time_s]:
            self.alarms.remove(alarm)
            alarm[1]()

    def unix_ns(self, instant):
        return round(1e9 * instant)


@pytest.fixture
def clock():
    return VirtualClock()


@pytest.fixture(scope="session")
def virtual_clock():
    """For a property test, which needs a new clock for each example."""
    return VirtualClock
