"""A camera that keeps time, and can have the faults that real ones are known for."""

import math
import random
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from threading import RLock
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from icmos_drivers.devices import Control, Frame
from icmos_drivers.errors import RigError
from icmos_drivers.simulated.grabber import Grabber
from icmos_drivers.simulated.optics import Optics, Shares

BUFFERS = 16
CLOCK_OFFSET_S = 1234.5  # its clock is not ours


@dataclass(frozen=True, slots=True)
class Exposure:
    start_s: float
    seconds: float
    gain_db: float
    shares: Shares


@dataclass(frozen=True, slots=True)
class Build:
    exposure_s: float  # at power-up
    readout_s: float
    period_s: float | None = None  # None waits for triggers
    rolling: bool = True
    timestamps: bool = True
    drift: float = -1e-4  # of its clock, against ours
    arming_s: float = 0.0  # after a start, before it heeds a trigger or runs
    frame_rate: Literal["adjustable", "fixed", "unknown"] = "adjustable"
    grabber: Grabber | None = None
    held_back: int = 0  # frames that it keeps until newer ones push them out


@dataclass(slots=True)
class CameraFaults:
    """Chances for each frame."""

    drop: float = 0.0
    late: float = 0.0
    late_s: float = 0.0  # at most
    ignored_trigger: float = 0.0
    seed: int = 0
    jitter_s: float = 0.0  # the most that any frame's arrival varies by


@dataclass(frozen=True, slots=True)
class _Sent:
    exposure: Exposure
    number: int
    stamped_s: float
    arrives_s: float


class SimulatedCamera:
    name = "simulated camera"
    exposure_s: Control | None
    gain: Control | None
    frame_rate: Control | None

    def __init__(
        self,
        optics: Optics,
        build: Build,
        render: Callable[[Exposure], NDArray[np.uint16]],
        faults: CameraFaults | None = None,
    ) -> None:
        self.notices: list[str] = []
        self.plugged_in = True
        self.number = 0  # of the last frame exposed; like many cameras', it survives a restart
        self._optics, self._clock, self._build, self._render = optics, optics.clock, build, render
        self._faults = faults or CameraFaults()
        self._chance = random.Random(self._faults.seed)
        self._lock = RLock()
        self._sent = deque[_Sent]()
        self._kept = deque[Exposure]()
        self._next_start_s, self._armed_s = math.inf, -math.inf
        optics.catch_up = self._catch_up
        self.open()

    def open(self) -> Self:
        """As at power-up, the settings are forgotten."""
        self._check_cable()
        self.exposure_s, self.gain = Control(self._build.exposure_s, 1e-4, 0.5), Control(0, 0, 24)
        self._period_s, self.frame_rate = self._build.period_s, None
        if self._period_s and self._build.frame_rate != "unknown":
            hz = 1 / self._period_s
            self.frame_rate = Control(hz, 1 if self._build.frame_rate == "adjustable" else hz, hz)
        return self

    def set_frame_rate(self, hz: float) -> None:
        assert self.frame_rate
        self._period_s, self.frame_rate = 1 / hz, replace(self.frame_rate, value=hz)

    def set_exposure(self, seconds: float) -> None:
        assert self.exposure_s
        self._catch_up()
        self.exposure_s = replace(self.exposure_s, value=seconds)

    def set_gain(self, gain: float) -> None:
        assert self.gain
        self._catch_up()
        self.gain = replace(self.gain, value=gain)
        self.number += 100  # numbers that jump with a setting, as some real ones do

    def start(self) -> None:
        self._check_cable()
        self._armed_s = self._clock.now() + self._build.arming_s
        if self._period_s:
            self._next_start_s = self._armed_s

    def stop(self) -> None:
        with self._lock:
            self._catch_up()
            self._next_start_s = math.inf
            self._sent.clear()
            if self._build.grabber:
                self._build.grabber.empty()

    close = stop

    def trigger(self) -> None:
        self._check_cable()
        self._catch_up()
        if self._period_s or self._next_start_s < math.inf or self._clock.now() < self._armed_s:
            return
        if self._chance.random() >= self._faults.ignored_trigger:
            self._next_start_s = self._clock.now()

    def fetch(self, timeout_s: float) -> Frame | None:
        deadline_s = self._clock.now() + timeout_s
        while True:
            self._check_cable()
            now_s = self._clock.now()
            self._catch_up()
            if self._sent and self._sent[0].arrives_s <= now_s:
                sent = self._sent.popleft()
                stamp_s = CLOCK_OFFSET_S + (1 + self._build.drift) * sent.stamped_s
                return Frame(
                    self._render(sent.exposure),
                    10,
                    sent.number,
                    stamp_s if self._build.timestamps else None,
                )
            if now_s >= deadline_s:
                return None
            event_s = self._sent[0].arrives_s if self._sent else self._light_ends_s()
            self._clock.sleep(min(event_s, deadline_s) - now_s + 1e-7)

    def _light_ends_s(self) -> float:
        assert self.exposure_s
        rolling_s = self._build.readout_s if self._build.rolling else 0
        return self._next_start_s + self.exposure_s.value + rolling_s

    def _catch_up(self) -> None:
        """Take every exposure that has ended by now."""
        assert self.exposure_s
        assert self.gain
        build, seconds = self._build, self.exposure_s.value
        with self._lock:
            while (end_s := self._light_ends_s()) <= self._clock.now():
                start_s = self._next_start_s
                self._next_start_s += max(self._period_s or math.inf, seconds) / (1 + build.drift)
                exposure = Exposure(
                    start_s, seconds, self.gain.value, self._optics.shares(start_s, end_s)
                )
                self._optics.pulse(end_s)
                self.number += 1
                self._kept.append(exposure)
                shown = (
                    self._kept[0] if len(self._kept) <= build.held_back else self._kept.popleft()
                )
                self._send(shown, start_s, start_s + seconds + build.readout_s)

    def _send(self, exposure: Exposure, stamped_s: float, ready_s: float) -> None:
        faults, grabber, number = self._faults, self._build.grabber, self.number
        late = self._chance.random() < faults.late
        stall_s = self._chance.uniform(0, faults.late_s) if late else 0
        if self._chance.random() < faults.drop:
            return
        arrives_s = grabber.take(ready_s, stall_s) if grabber else ready_s + stall_s
        if arrives_s is None or len(self._sent) >= BUFFERS + (grabber.held if grabber else 0):
            return
        if grabber:
            number = grabber.sent if grabber.renumbers else number
            stamped_s = arrives_s if grabber.restamps else stamped_s
        if faults.jitter_s:
            arrives_s += self._chance.uniform(0, faults.jitter_s)
        self._sent.append(_Sent(exposure, number, stamped_s, arrives_s))

    def _check_cable(self) -> None:
        if not self.plugged_in:
            raise RigError("The camera is lost. Check its cable and its power.")
