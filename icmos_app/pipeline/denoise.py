"""The part of the pipeline that every use shares: fields in, denoised frames out."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from threading import Event

import numpy as np

from icmos_app.pipeline.assemble import Assembler, Cycle
from icmos_app.pipeline.brightness import brightening
from icmos_app.pipeline.runner import Pipeline, Stage
from icmos_drivers.field import RGB, Field
from icmos_models.denoiser import Denoiser
from icmos_models.priors import Plane

FieldStream = Callable[[Event], Generator[Field, None, None]]

WAITING_FIELDS = 6
LONGEST_BRIDGED_GAP = 8  # cycles; after a longer one the last frame is of no use


@dataclass(frozen=True, slots=True)
class Frame:
    raw: Cycle
    denoised: Plane  # (3, height, width), linear
    brightening: float  # the gain that automatic brightness would show it at


class _GapCounter:
    """Counts the fields that a source never delivered, and shows the rest to a tap."""

    def __init__(self, tap: Callable[[Field], None] | None) -> None:
        self.lost = 0
        self._tap = tap
        self._last: Field | None = None

    def note(self, field: Field) -> Field:
        if self._tap:
            self._tap(field)
        if self._last and field.epoch == self._last.epoch:
            self.lost += max(0, field.counter - self._last.counter - 1)
        self._last = field
        return field


class _Follower:
    """Tells the denoiser of skipped cycles and of breaks such as a change of light."""

    def __init__(self, denoiser: Denoiser) -> None:
        self._denoiser, self._gain = denoiser, 1.0
        self._last: Field | None = None

    def denoise(self, cycle: Cycle) -> Frame:
        last, self._last = self._last, cycle.last
        elapsed = 0
        if last is not None and last.epoch == cycle.last.epoch:
            elapsed = round((cycle.last.counter - last.counter) / 3)
        fresh = not 1 <= elapsed <= LONGEST_BRIDGED_GAP
        if fresh:
            self._denoiser.reset()
        order, elapsed = cycle.last.order, 1 if fresh else elapsed
        if order == RGB:
            denoised = self._denoiser(cycle.fields, elapsed)
        else:  # the network needs the fields in time order, and was trained on shuffled colours
            denoised = self._denoiser(cycle.fields[list(order)], elapsed)[np.argsort(order)]
        self._gain = brightening(denoised, None if fresh else self._gain)
        return Frame(cycle, denoised, self._gain)


def denoising_pipeline(
    fields: FieldStream,
    denoiser: Denoiser,
    then: Sequence[Stage],
    live: bool,
    tap: Callable[[Field], None] | None = None,
) -> Pipeline:
    """The first of the stages in `then` gets each `Frame`, and `tap` every field."""
    gaps, assembler = _GapCounter(tap), Assembler()
    stages = [
        Stage("acquire", gaps.note, discarded=lambda: gaps.lost),
        Stage("assemble", assembler.add, WAITING_FIELDS, lambda: assembler.discarded),
        Stage("denoise", _Follower(denoiser).denoise),
        *then,
    ]
    return Pipeline(fields, stages, live)
