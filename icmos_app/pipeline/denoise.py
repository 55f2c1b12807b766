"""The part of the pipeline that every use shares: fields in, denoised frames out."""

from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from threading import Event

import cv2
import numpy as np

from icmos_app.pipeline.assemble import Assembler, Cycle
from icmos_app.pipeline.brightness import brightening
from icmos_app.pipeline.colour import colour_matrix
from icmos_app.pipeline.runner import Pipeline, Stage
from icmos_drivers.field import RGB, Field, lost_between
from icmos_models.denoiser import Denoiser
from icmos_models.followers import Timed
from icmos_models.layout import Plane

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

    def __init__(self, denoiser: Denoiser | None, look_ahead: bool) -> None:
        self._denoiser, self._gain, self._age = denoiser, 1.0, 0
        self._held = denoiser.look_ahead if denoiser and look_ahead else 0
        self._waiting = deque[tuple[Cycle, int]]()  # with the cycles elapsed; 0 after a break
        self._last: Field | None = None

    def add(self, cycle: Cycle) -> Frame | None:
        last, self._last = self._last, cycle.last
        elapsed = 0
        if last is not None and last.epoch == cycle.last.epoch:
            elapsed = round((cycle.last.counter - last.counter) / 3)
        self._waiting.append((cycle, elapsed if 0 < elapsed <= LONGEST_BRIDGED_GAP else 0))
        return self._denoise_oldest() if len(self._waiting) > self._held else None

    def leftovers(self) -> Iterator[Frame]:
        while self._waiting:
            yield self._denoise_oldest()

    def _denoise_oldest(self) -> Frame:
        cycle, elapsed = self._waiting.popleft()
        self._age = self._age + 1 if elapsed else 0
        if self._denoiser is None:  # noise would pass for highlights, and darken the picture
            denoised, smooth = cycle.fields, np.stack([_shrunk(plane) for plane in cycle.fields])
        else:
            if not elapsed:
                self._denoiser.reset()
            unbroken = takewhile(lambda waiting: waiting[1], self._waiting)
            later = [Timed(_in_time_order(coming), steps) for coming, steps in unbroken]
            denoised = self._denoiser(_in_time_order(cycle), elapsed or 1, later)
            if cycle.last.order != RGB:
                denoised = denoised[np.argsort(cycle.last.order)]
            smooth = denoised
        matrix = colour_matrix(cycle.last.profile)
        self._gain = brightening(smooth, matrix, self._gain if elapsed else None)
        return Frame(cycle, denoised, self._gain, self._age)


def _in_time_order(cycle: Cycle) -> Plane:
    """The network needs the fields in time order, and was trained on shuffled colours."""
    order = cycle.last.order
    planes = cycle.fields if cycle.evened is None else cycle.evened
    return planes if order == RGB else planes[list(order)]


def _shrunk(plane: Plane) -> Plane:
    size = [max(1, side // 16) for side in plane.shape[::-1]]
    return np.asarray(cv2.resize(plane, size, interpolation=cv2.INTER_AREA), np.float32)


def denoising_pipeline(
    fields: FieldStream,
    denoiser: Denoiser | None,
    then: Sequence[Stage],
    live: bool,
    tap: Callable[[Field], None] | None = None,
    look_ahead: bool = False,
) -> Pipeline:
    """The first of the stages in `then` gets each `Frame`, and `tap` every field.

    With no denoiser, both of a frame's pictures are the raw one. With `look_ahead`, a model that
    can use later cycles holds each frame back until they have come.
    """
    gaps, assembler, follower = _GapCounter(tap), Assembler(), _Follower(denoiser, look_ahead)
    stages = [
        Stage("acquire", gaps.note, discarded=lambda: gaps.lost),
        Stage("assemble", assembler.add, WAITING_FIELDS, lambda: assembler.discarded),
        Stage("denoise", follower.add, leftovers=follower.leftovers),
        *then,
    ]
    return Pipeline(fields, stages, live)
