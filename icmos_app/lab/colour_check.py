"""Finds which of a cycle's three fields a strongly coloured object is bright in."""

from collections import deque

import numpy as np

from icmos_app.lab.metrics import Region
from icmos_app.pipeline.assemble import Cycle
from icmos_drivers.field import Colour

AGREEING_CYCLES = 5
PATIENCE_CYCLES = 30
LEAD = 1.5  # how many times brighter than both other fields it must be
FAINTEST = 0.002  # of white


class ColourCheck:
    def __init__(self) -> None:
        self._recent = deque[tuple[int, Colour | None]](maxlen=AGREEING_CYCLES)
        self._seen = 0

    @property
    def exhausted(self) -> bool:
        return self._seen >= PATIENCE_CYCLES

    def add(self, cycle: Cycle, region: Region) -> Colour | None:
        """Return the brightest field's label, once several cycles of one epoch agree on it."""
        means = region.cut(cycle.fields).mean(axis=(1, 2))
        _, second, first = np.sort(means)
        clear = first > max(LEAD * second, FAINTEST)
        self._recent.append((cycle.last.epoch, Colour(int(means.argmax())) if clear else None))
        self._seen += 1
        agreed = self._recent.count(self._recent[-1]) == AGREEING_CYCLES
        return self._recent[-1][1] if agreed else None
