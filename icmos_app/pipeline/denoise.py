"""The part of the pipeline that every use shares: fields in, denoised frames out."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from threading import Event

import cv2
import numpy as np

from icmos_app.pipeline.assemble import Assembler, Cycle
from icmos_app.pipeline.brightness import brightening
from icmos_app.pipeline.colour import colour_matrix
from icmos_app.pipeline.runner import Pipeline, Stage
from icmos_drivers.field import RGB, Field, lost_between
from icmos_models.denoiser import Denoiser
from icmos_models.priors import Plane

FieldStream = Callable[[Event], Generator[Field, None, None]]

WAITING_FIELDS = 6
LONGEST_BRIDGED_GAP = 8  # cycles; after a longer one the last frame is of no use


@dataclass(frozen=True, slots=True)
class Frame:
    """Both pictures are in the camera's own colours, until `colour` is applied to them."""

    raw: Cycle
    denoised: Plane  # (3, height, width), linear
    brightening: float  # the gain that automatic brightness would show it at
    age: int = 0  # cycles that the denoiser has seen since it last forgot

    @property
    def colour(self) -> Plane:
        return colour_matrix(self.raw.last.profile)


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


class _Follower:
    """Tells the denoiser of skipped cycles and of breaks such as a change of light."""

    def __init__(self, denoiser: Denoiser | None) -> None:
        self._denoiser, self._gain, self._age = denoiser, 1.0, 0
        self._last: Field | None = None

    def denoise(self, cycle: Cycle) -> Frame:
        last, self._last = self._last, cycle.last
        elapsed = 0
        if last is not None and last.epoch == cycle.last.epoch:
            elapsed = round((cycle.last.counter - last.counter) / 3)
        fresh = not 1 <= elapsed <= LONGEST_BRIDGED_GAP
        self._age = 0 if fresh else self._age + 1
        if self._denoiser is None:  # noise would pass for highlights, and darken the picture
            denoised, smooth = cycle.fields, np.stack([_shrunk(plane) for plane in cycle.fields])
        else:
            if fresh:
                self._denoiser.reset()
            denoised = smooth = _in_time_order(self._denoiser, cycle, 1 if fresh else elapsed)
        matrix = colour_matrix(cycle.last.profile)
        self._gain = brightening(smooth, matrix, None if fresh else self._gain)
        return Frame(cycle, denoised, self._gain, self._age)


def _in_time_order(denoiser: Denoiser, cycle: Cycle, elapsed: int) -> Plane:
    """The network needs the fields in time order, and was trained on shuffled colours."""
    order = cycle.last.order
    if order == RGB:
        return denoiser(cycle.fields, elapsed)
    return denoiser(cycle.fields[list(order)], elapsed)[np.argsort(order)]


def _shrunk(plane: Plane) -> Plane:
    size = [max(1, side // 16) for side in plane.shape[::-1]]
    return np.asarray(cv2.resize(plane, size, interpolation=cv2.INTER_AREA), np.float32)


def denoising_pipeline(
    fields: FieldStream,
    denoiser: Denoiser | None,
    then: Sequence[Stage],
    live: bool,
    tap: Callable[[Field], None] | None = None,
) -> Pipeline:
    """The first of the stages in `then` gets each `Frame`, and `tap` every field.

    With no denoiser, both of a frame's pictures are the raw one.
    """
    gaps, assembler = _GapCounter(tap), Assembler()
    stages = [
        Stage("acquire", gaps.note, discarded=lambda: gaps.lost),
        Stage("assemble", assembler.add, WAITING_FIELDS, lambda: assembler.discarded),
        Stage("denoise", _Follower(denoiser).denoise),
        *then,
    ]
    return Pipeline(fields, stages, live)
