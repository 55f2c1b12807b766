"""Steps a rig's filter in an irregular pattern, and keeps a thumbnail of every frame."""

import random
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from icmos_drivers.connection import Connection
from icmos_drivers.devices import Frame
from icmos_drivers.field import Colour
from icmos_drivers.sequencing.pace import find_pace
from icmos_drivers.sequencing.trigger import Trigger

BLOCKS = 8  # across and down
ROUND = (1, 2, 0, 2, 1, 0)  # from red, each of the six changes once
ROUNDS = 4
BUSY_FRAMES = 8  # that may wait unread while the filter is being told

Values = NDArray[np.float64]


@dataclass(frozen=True, slots=True)
class Step:
    colour: Colour
    sent_s: float
    answered_s: float  # settling counts from here


@dataclass(frozen=True, slots=True)
class Probe:
    steps: list[Step]
    times_s: Values  # of each frame's arrival; with a trigger, of the end of its exposure
    thumbnails: Values  # (frames, blocks), counts above black
    dwell_s: float  # the least time that a colour was held


def thumbnail(frame: Frame, black: float) -> Values:
    size = [min(BLOCKS, side) for side in frame.pixels.shape[::-1]]
    blocks = cv2.resize(frame.pixels.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    return np.asarray(blocks.ravel() - black, np.float64)


class Prober:
    """Has the rig's devices to itself. It believes no timestamp, and no colour label."""

    def __init__(self, connection: Connection, settle_s: float) -> None:
        self.stream, self._filter, self._settle_s = connection.stream, connection.filter, settle_s
        self._clock, self._chance = self.stream.clock, random.Random(0)
        self._trigger = Trigger(self.stream) if self.stream.timing.sync == "software" else None
        self._times_s: list[float] = []
        self._thumbnails: list[Values] = []
        self.stamped = False  # whether frames have timestamps
        self.delay_s = 0.0  # from the end of a triggered exposure to its frame
        if self._trigger:
            self.take()
            self.take()
            self.period_s = (self.stream.exposure_s or 0) + self.delay_s
        else:
            find_pace(self.stream)
            self.period_s = self.stream.period_s

    def step_irregularly(self, dwell_s: float) -> Probe:
        """So that the pattern matches the pictures at one delay only."""
        self._times_s, self._thumbnails, steps = [], [], []
        for index, colour in enumerate((0, *ROUND * ROUNDS)):
            # Each change meets the frames at evenly spread phases, which sharpens its timing.
            phase_s = self.period_s * (index // len(ROUND) + self._chance.random() / 4) / ROUNDS
            self._clock.sleep(0 if self._trigger else phase_s)
            steps.append(self._tune(Colour(colour)))
            self._clock.sleep(phase_s if self._trigger else 0)
            until_s = self._clock.now() + dwell_s * self._chance.uniform(1, 1.8)
            while self._clock.now() < until_s:
                self.take()
        times_s = np.array(self._times_s)
        if not self._trigger:
            times_s = _unbunched(times_s)
        return Probe(steps, times_s, np.array(self._thumbnails), dwell_s)

    def first_after_rest(self, colour: Colour, rest_s: float) -> Values:
        """A triggered frame from long after a change, with none in between."""
        self._clock.sleep(self._tune(colour).answered_s + rest_s - self._clock.now())
        return self.take()

    def watch(self, frames: int) -> Values:
        """(frames, blocks), with a row of NaN for each frame that is known to be lost."""
        rows: list[Values] = []
        while len(rows) < frames:
            arrival = self.stream.require()
            row = thumbnail(arrival.frame, self.stream.timing.black_level or 0)
            rows += [*[row * np.nan] * min((arrival.step or 1) - 1, frames), row]
        return np.array(rows[:frames])

    def _tune(self, colour: Colour) -> Step:
        assert self._filter
        sent_s = self._clock.now()
        return Step(colour, sent_s, self._filter.select(colour) - self._settle_s)

    def take(self) -> Values:
        if self._trigger:
            answer = self._trigger.expose(self._clock.now())
            arrival, time_s = answer.arrival, answer.triggered_s + (self.stream.exposure_s or 0)
            self.delay_s = max(arrival.fetched_s - time_s, 0)
        else:
            arrival = self.stream.require()
            time_s = arrival.fetched_s
        self.stamped = arrival.frame.camera_s is not None
        self._times_s.append(time_s)
        self._thumbnails.append(thumbnail(arrival.frame, self.stream.timing.black_level or 0))
        return self._thumbnails[-1]


def _unbunched(fetched_s: Values) -> Values:
    """When each frame arrived: one that was fetched late came a period before the next."""
    period_s = np.median(fetched_s[BUSY_FRAMES:] - fetched_s[:-BUSY_FRAMES]) / BUSY_FRAMES
    arrived_s = fetched_s.copy()
    for ahead in range(1, BUSY_FRAMES):
        arrived_s[:-ahead] = np.minimum(arrived_s[:-ahead], fetched_s[ahead:] - ahead * period_s)
    return arrived_s
