"""The part of the pipeline that every use shares: fields in, denoised frames out."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from threading import Event

from icmos_app.pipeline.assemble import Assembler, Cycle
from icmos_app.pipeline.runner import Pipeline, Stage
from icmos_drivers.field import Field
from icmos_models.denoiser import Denoiser
from icmos_models.priors import Plane

FieldStream = Callable[[Event], Generator[Field, None, None]]

WAITING_FIELDS = 6
LONGEST_BRIDGED_GAP = 8  # cycles; after a longer one the last frame is of no use


@dataclass(frozen=True, slots=True)
class Frame:
    raw: Cycle
    denoised: Plane  # (3, height, width), linear
    fresh: bool  # the denoiser had no memory: this is the start, or follows a break


class _GapCounter:
    """Counts the fields that a source never delivered."""

    def __init__(self) -> None:
        self.lost = 0
        self._expected = 0

    def note(self, field: Field) -> Field:
        self.lost += max(0, field.counter - self._expected)
        self._expected = field.counter + 1
        return field


class _Follower:
    """Tells the denoiser of skipped cycles and of breaks such as a change of light."""

    def __init__(self, denoiser: Denoiser) -> None:
        self._denoiser = denoiser
        self._last: Field | None = None

    def denoise(self, cycle: Cycle) -> Frame:
        last, self._last = self._last, cycle.last
        elapsed = 0
        if last is not None and last.epoch == cycle.last.epoch:
            elapsed = round((cycle.last.counter - last.counter) / 3)
        fresh = not 1 <= elapsed <= LONGEST_BRIDGED_GAP
        if fresh:
            self._denoiser.reset()
        return Frame(cycle, self._denoiser(cycle.fields, 1 if fresh else elapsed), fresh)


def denoising_pipeline(
    fields: FieldStream, denoiser: Denoiser, then: Sequence[Stage], live: bool
) -> Pipeline:
    """The first of the stages in `then` gets each `Frame`."""
    gaps, assembler = _GapCounter(), Assembler()
    stages = [
        Stage("acquire", gaps.note, discarded=lambda: gaps.lost),
        Stage("assemble", assembler.add, WAITING_FIELDS, lambda: assembler.discarded),
        Stage("denoise", _Follower(denoiser).denoise),
        *then,
    ]
    return Pipeline(fields, stages, live)
