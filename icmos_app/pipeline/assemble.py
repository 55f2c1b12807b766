"""Joins fields into cycles of red, green and blue, in linear light."""

from dataclasses import dataclass

import numpy as np

from icmos_drivers.field import Field
from icmos_models.priors import Plane


@dataclass(frozen=True, slots=True)
class Cycle:
    fields: Plane  # (3, height, width); black 0, white 1, and noise reaches beyond both
    middle: Field  # whose instant the frame shows: green, in the usual order
    last: Field

    @property
    def time_ns(self) -> int:
        return self.middle.time_ns or 0


class Assembler:
    """Places each field by its own colour, so that no loss can swap two colours."""

    def __init__(self) -> None:
        self.discarded = 0  # fields that arrived, but whose cycle was incomplete
        self._waiting: list[Field] = []

    def add(self, field: Field) -> Cycle | None:
        if self._waiting and not follows(self._waiting[-1], field):
            self.discarded += len(self._waiting)
            self._waiting = []
        if not self._waiting and field.colour != field.order[0]:
            self.discarded += 1
            return None
        self._waiting.append(field)
        if len(self._waiting) < 3:
            return None
        planes = np.empty((3, *field.pixels.shape), np.float32)
        members, self._waiting = self._waiting, []
        for member in members:
            _to_linear(member, planes[member.colour])
        return Cycle(planes, members[1], field)


def follows(earlier: Field, later: Field) -> bool:
    # Joining fields across a gap, or a change of light or settings, would show as a false colour.
    return (
        later.counter == earlier.counter + 1
        and later.order.index(later.colour) == earlier.order.index(earlier.colour) + 1
        and later.epoch == earlier.epoch
        and later.pixels.shape == earlier.pixels.shape
    )


def _to_linear(field: Field, out: Plane) -> None:
    np.subtract(field.pixels, np.float32(field.levels.black), out=out, dtype=np.float32)
    out *= np.float32(1 / ((field.levels.white - field.levels.black) * field.relative_exposure))
