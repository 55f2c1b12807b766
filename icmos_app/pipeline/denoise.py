"""The part of the pipeline that every use shares: fields in, denoised frames out."""

from collections.abc import Callable, Generator, Sequence
from threading import Event

from icmos_app.pipeline.chains import Chains
from icmos_app.pipeline.frame import FrameRate
from icmos_app.pipeline.runner import Pipeline, Stage
from icmos_drivers.field import Field, lost_between
from icmos_models.denoiser import Denoiser

FieldStream = Callable[[Event], Generator[Field, None, None]]

WAITING_FIELDS = 6


class _GapCounter:
    """Counts the fields that a source never delivered, and shows the rest to a tap."""

    def __init__(self, tap: Callable[[Field], None] | None) -> None:
        self.lost = 0
        self._tap = tap
        self._last: Field | None = None

    def note(self, field: Field) -> Field:
        if self._tap:
            self._tap(field)
        if self._last:
            self.lost += lost_between(self._last, field)
        self._last = field
        return field


def denoising_pipeline(
    fields: FieldStream,
    denoiser: Denoiser | None,
    then: Sequence[Stage],
    live: bool,
    tap: Callable[[Field], None] | None = None,
    look_ahead: bool = False,
    rate: FrameRate = FrameRate.EVERY_CYCLE,
) -> Pipeline:
    """The first of the stages in `then` gets each `Frame`, and `tap` every field.

    With no denoiser, both of a frame's pictures are the raw one. With `look_ahead`, a model that
    can use later cycles holds each frame back until they have come.
    """
    gaps, chains = _GapCounter(tap), Chains(denoiser, look_ahead, rate)
    stages = [
        Stage("acquire", gaps.note, discarded=lambda: gaps.lost),
        Stage("assemble", chains.assemble, WAITING_FIELDS, lambda: chains.discarded),
        Stage("denoise", chains.start, leftovers=chains.leftovers),
        Stage("collect", chains.collect, capacity=2),
        *then,
    ]
    return Pipeline(fields, stages, live, chains.close)
