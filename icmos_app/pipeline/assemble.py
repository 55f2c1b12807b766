"""Joins fields into cycles of red, green and blue, in linear light."""

from dataclasses import dataclass

from icmos_app.pipeline.correct import to_linear
from icmos_app.pipeline.flicker import FlickerEvener
from icmos_drivers.field import Field
from icmos_models.layout import Plane


@dataclass(frozen=True, slots=True)
class Cycle:
    fields: Plane  # (3, height, width); black 0, white 1, and noise reaches beyond both
    members: tuple[Field, ...]  # in time order
    evened: Plane | None = None  # `fields` less the flicker of mains lamps, if there is any

    @property
    def middle(self) -> Field:
        """Whose instant the frame shows: green, in the usual order."""
        return self.members[1]

    @property
    def last(self) -> Field:
        return self.members[2]

    @property
    def time_ns(self) -> int:
        return self.middle.time_ns or 0


class Gatherer:
    """Places each field by its own colour, so that no loss can swap two colours."""

    def __init__(self) -> None:
        self.discarded = 0  # fields that arrived, but whose cycle was incomplete
        self._waiting: tuple[Field, ...] = ()

    def add(self, field: Field) -> tuple[Field, ...] | None:
        if self._waiting and not follows(self._waiting[-1], field):
            self.discarded += len(self._waiting)
            self._waiting = ()
        if not self._waiting and field.colour != field.order[0]:
            self.discarded += 1
            return None
        members = (*self._waiting, field)
        self._waiting = members if len(members) < 3 else ()
        return None if self._waiting else members


class Assembler:
    """Gathers fields, corrects each whole cycle, and evens out flicker."""

    def __init__(self) -> None:
        self._gatherer = Gatherer()
        self._before: tuple[Field, ...] = ()  # the last cycle, whose light leaks into this one
        self._flicker = FlickerEvener()

    @property
    def discarded(self) -> int:
        return self._gatherer.discarded

    def add(self, field: Field) -> Cycle | None:
        if (members := self._gatherer.add(field)) is None:
            return None
        before, self._before = self._before, members
        unbroken = before and _same_run(before[-1], members[0])
        if before and not _same_light(before[-1], members[0]):
            self._flicker = FlickerEvener()
        planes = to_linear(members, before if unbroken else ())
        return Cycle(planes, members, self._flicker.even_out(planes, members))


def follows(earlier: Field, later: Field) -> bool:
    # Joining fields across a gap, or a change of light or settings, would show as a false colour.
    in_order = later.order.index(later.colour) == earlier.order.index(earlier.colour) + 1
    return in_order and _same_run(earlier, later)


def _same_run(earlier: Field, later: Field) -> bool:
    return later.counter == earlier.counter + 1 and _same_light(earlier, later)


def _same_light(earlier: Field, later: Field) -> bool:
    return later.epoch == earlier.epoch and later.pixels.shape == earlier.pixels.shape
