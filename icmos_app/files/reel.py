"""Anything stored that can be played as fields, from any position."""

import time
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from icmos_app.pipeline.assemble import follows
from icmos_app.pipeline.frame import FrameRate
from icmos_app.readers.base import Planes
from icmos_drivers.field import Field

NO_PIXELS = np.zeros((0, 0), np.uint16)
SIMULATED, UNVERIFIED = "SIMULATED", "COLOURS UNVERIFIED"


@dataclass(frozen=True, slots=True)
class Marker:
    position: int
    text: str


class Reel(ABC):
    """`pixels` is for one thread at a time; the rest may be called from any."""

    path: Path
    count: int
    height: int
    width: int
    simulated: bool | None = None  # only a session, or one of our exports, can say
    markers: Sequence[Marker] = ()
    files: Sequence[Path] = ()  # that another program's recording is spread over
    is_sequential = True  # each colour is known to have been taken at a time of its own
    is_grey = False  # from a camera with no filter

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def label(self, position: int) -> Field:
        """The field without its pixels, which is quick. Its `position` is set."""

    @abstractmethod
    def pixels(self, position: int) -> Planes: ...

    @abstractmethod
    def seconds_at(self, position: int) -> float:
        """From the first field."""

    def field(self, position: int) -> Field:
        return replace(
            self.label(position), pixels=self.pixels(position), arrived_s=time.perf_counter()
        )

    def fields_of(self, cycles: Iterable[int]) -> Generator[Field, None, None]:
        for start in cycles:
            yield from map(self.field, range(start, start + 3))

    def cycles(self, start: int = 0, backwards: bool = False) -> Iterator[int]:
        """Where each whole cycle begins, from `start` on."""
        last = self.count - 3
        for position in (
            range(min(start, last), -1, -1) if backwards else range(max(start, 0), last + 1)
        ):
            first = self.label(position)
            if first.colour == first.order[0]:
                second, third = self.label(position + 1), self.label(position + 2)
                if follows(first, second) and follows(second, third):
                    yield position

    def triples(self, start: int = 0) -> Iterator[int]:
        """Where each three neighbouring fields begin, whichever colour comes first."""
        for position in range(max(start, 0), self.count - 2):
            first, second, third = map(self.label, range(position, position + 3))
            phase = first.order.index(first.colour)
            first, second, third = (field.in_phase(phase) for field in (first, second, third))
            if follows(first, second) and follows(second, third):
                yield position

    def frame_rate(self, wanted: FrameRate) -> FrameRate:
        return FrameRate.GREY if self.is_grey else wanted

    def cycle_near(self, position: int) -> int | None:
        """The cycle that holds `position`, or else the next one, or else the last."""
        later = next(self.cycles(position - 2), None)
        return next(self.cycles(position, backwards=True), None) if later is None else later
