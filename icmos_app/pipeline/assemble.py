"""Joins fields into cycles of red, green and blue, in linear light."""

from dataclasses import dataclass

import numpy as np

from icmos_drivers.field import Colour, Field
from icmos_models.priors import Plane


@dataclass(frozen=True, slots=True)
class Cycle:
    fields: Plane  # (3, height, width); black 0, white 1, and noise reaches beyond both
    last: Field  # the blue one


class Assembler:
    """Places each field by its own colour, so that no loss can swap two colours."""

    def __init__(self) -> None:
        self.discarded = 0  # fields that arrived, but whose cycle was incomplete
        self._waiting: list[Field] = []

    def add(self, field: Field) -> Cycle | None:
        if self._waiting and not _follows(self._waiting[-1], field):
            self.discarded += len(self._waiting)
            self._waiting = []
        if not self._waiting and field.colour != Colour.RED:
            self.discarded += 1
            return None
        self._waiting.append(field)
        if field.colour != Colour.BLUE:
            return None
        planes = np.empty((3, *field.pixels.shape), np.float32)
        for plane, member in zip(planes, self._waiting, strict=True):
            _to_linear(member, plane)
        self._waiting = []
        return Cycle(planes, field)


def _follows(earlier: Field, later: Field) -> bool:
    # Joining fields across a gap, or a change of light or settings, would show as a false colour.
    return (
        later.counter == earlier.counter + 1
        and later.colour == earlier.colour + 1
        and later.epoch == earlier.epoch
        and later.pixels.shape == earlier.pixels.shape
    )


def _to_linear(field: Field, out: Plane) -> None:
    np.subtract(field.pixels, np.float32(field.levels.black), out=out, dtype=np.float32)
    out *= np.float32(1 / ((field.levels.white - field.levels.black) * field.relative_exposure))
