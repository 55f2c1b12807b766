"""Runs part of a reel through the pipeline into a file, a frame at a time."""

from bisect import bisect_left
from collections.abc import Generator, Iterable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path
from threading import Event

from icmos_app.about import SOFTWARE
from icmos_app.errors import Hinted, InputError
from icmos_app.export.sinks import Target, is_snapshot, sink_for
from icmos_app.files.reel import Reel
from icmos_app.pipeline.denoise import denoising_pipeline
from icmos_app.pipeline.display import View
from icmos_app.pipeline.frame import Frame, FrameRate
from icmos_app.pipeline.runner import Stage
from icmos_app.replay import warm_up_cycles
from icmos_drivers.field import Field
from icmos_models.denoiser import Denoiser


@dataclass(frozen=True, slots=True)
class Order:
    """What the user asks of one export."""

    output: Path
    view: View = View.DENOISED
    start_s: float = 0.0
    end_s: float = float("inf")
    brighten: bool = True
    force: bool = False
    every_field: bool | None = None  # by default, only for an MP4


def source_facts(
    name: str, simulated: bool | None, view: View, model: str | None
) -> dict[str, object]:
    return {
        "software": SOFTWARE,
        "source": name,
        "simulated": simulated,
        "view": view.value.lower(),
        "model": model,
    }


class Export:
    """Any thread may read `done` and `total`, and set `cancel`."""

    def __init__(self, reel: Reel, order: Order) -> None:
        self._reel, self._order, self._sink = reel, order, sink_for(order.output)
        self.done, self.cancel = 0, Event()
        if order.output.exists() and any(map(order.output.samefile, reel.files)):
            raise InputError(f"{order.output} is part of the input; choose another name.")
        first = (
            bisect_left(range(reel.count), order.start_s - 1e-9, key=reel.seconds_at)
            if order.start_s
            else 0
        )
        is_movie = order.output.suffix.lower() == ".mp4"
        wanted = is_movie and reel.is_sequential if order.every_field is None else order.every_field
        self._rate = reel.frame_rate(FrameRate.EVERY_FIELD if wanted else FrameRate.EVERY_CYCLE)
        self._every_field = self._rate is FrameRate.EVERY_FIELD
        if self._every_field and is_movie and reel.seconds_at(0) == reel.seconds_at(2):
            raise InputError(
                Hinted(
                    f"The fields of {reel.path} have no times of their own.", "--rate sets them."
                )
            )
        cycles = reel.triples(first - 1) if self._every_field else reel.cycles(first - 2)
        if order.end_s != float("inf"):
            cycles = takewhile(lambda position: reel.seconds_at(position) < order.end_s, cycles)
        self._cycles = list(islice(cycles, 1 if is_snapshot(order.output) else None))
        if not self._cycles or first == reel.count or not order.start_s < order.end_s:
            raise InputError(
                f"{reel.path} has no whole frame in that span; "
                f"it lasts {reel.seconds_at(reel.count - 1):.2f} s."
            )
        self.total = len(self._cycles)

    def run(self, denoiser: Denoiser | None) -> None:
        """The raw view needs no denoiser, and runs none."""
        reel, order, first = self._reel, self._order, self._cycles[0]
        denoiser = None if order.view is View.RAW else denoiser
        model = denoiser.name if denoiser else None
        facts = source_facts(reel.path.name, reel.simulated, order.view, model)
        warm_up = warm_up_cycles(reel, first)[0 if denoiser else -1 :]  # one, for its leak
        facts["colours_verified"] = all(reel.label(start + 2).verified for start in self._cycles)
        target = Target(
            order.output,
            order.force,
            order.view,
            order.brighten,
            self.total,
            reel.height,
            reel.width,
            facts,
            reel.is_grey,
        )

        def fields(_stop: Event) -> Generator[Field, None, None]:
            starts = [*warm_up, *self._cycles]
            positions: Iterable[int] = (start + index for start in starts for index in range(3))
            if self._every_field:
                positions = range(starts[0], starts[-1] + 3)
            for position in positions:
                if self.cancel.is_set():
                    raise CancelledError
                yield reel.field(position)

        with self._sink(target) as write:

            def write_if_wanted(frame: Frame) -> None:
                if (frame.raw.members[0].position or 0) >= first:
                    write(frame)
                    self.done += 1

            then = [Stage("write", write_if_wanted)]
            denoising_pipeline(
                fields, denoiser, then, False, look_ahead=True, rate=self._rate
            ).run()
