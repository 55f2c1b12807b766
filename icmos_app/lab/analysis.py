"""The protocol's second half: run a measurement's recordings through a model, and measure them."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from threading import Event

import numpy as np
from numpy.typing import NDArray

from icmos_app.errors import Hinted, InputError
from icmos_app.export.render import render
from icmos_app.lab.meter import Meter, Result, mean_fall
from icmos_app.lab.procedure import Guide
from icmos_app.lab.protocol import Plan, check_areas, recording_path
from icmos_app.lab.regions import Area, propose_flat
from icmos_app.lab.setup import Mode
from icmos_app.pipeline.colour import recolour
from icmos_app.pipeline.denoise import denoising_pipeline
from icmos_app.pipeline.display import View, thumbnail
from icmos_app.pipeline.frame import Frame
from icmos_app.pipeline.runner import Stage
from icmos_app.session.format import Manifest
from icmos_app.session.reader import Session
from icmos_drivers.field import Field
from icmos_models.denoiser import Denoiser


@dataclass(frozen=True, slots=True)
class Level:
    """What was found in one mode."""

    mode: Mode
    manifest: Manifest
    fields: Sequence[Field]  # the labels of the last cycle
    results: list[Result]
    pictures: list[NDArray[np.uint8]]  # the last frame, raw and denoised, as BGRA

    @property
    def fall(self) -> float | None:
        return mean_fall(self.results)


def analyse(plan: Plan, recordings: Path, denoiser: Denoiser, guide: Guide) -> list[Level]:
    """With no flat region in the plan, some are found in the brightest recording."""
    modes, areas = plan.setup.mode, plan.setup.areas or ()
    if not modes:
        raise InputError(f"{recordings} holds no finished recording.")
    if all(area.edge for area in areas):
        guide.begin("Finding flat regions", plan.settle + plan.frames)
        brightest = max(range(len(modes)), key=lambda index: modes[index].lux)
        with Session(recording_path(recordings, brightest)) as session:
            areas = (*areas, *_flat_areas(session, plan, denoiser, guide, areas))
    levels = []
    for index, mode in enumerate(modes):
        guide.begin(
            f"Measuring {index + 1} of {len(modes)}: {mode.name}", plan.settle + plan.frames
        )
        with Session(recording_path(recordings, index)) as session:
            levels.append(_level(mode, session, plan, denoiser, guide, areas))
    return levels


def _level(
    mode: Mode,
    session: Session,
    plan: Plan,
    denoiser: Denoiser,
    guide: Guide,
    areas: Sequence[Area],
) -> Level:
    check_areas(areas, session.width, session.height)
    meter = Meter(plan.frames)
    last = _play(session, plan, denoiser, guide, lambda frame: meter.add(frame, areas))
    views, simulated = (View.RAW, View.DENOISED), session.manifest.simulated
    pictures = [render(last, view, last.brightening, simulated) for view in views]
    return Level(mode, session.manifest, last.raw.members, meter.results(), pictures)


def _flat_areas(
    session: Session, plan: Plan, denoiser: Denoiser, guide: Guide, taken: Sequence[Area]
) -> list[Area]:
    earlier = []
    last = _play(
        session, plan, denoiser, guide, lambda f: earlier.append(thumbnail(f.denoised, f.colour))
    )
    if found := propose_flat(recolour(last.denoised, last.colour), earlier, taken):
        return found
    raise InputError(
        Hinted(
            "No flat, still, unsaturated area was found. The recordings are kept. "
            "Draw regions in the window, and measure again.",
            "`icmos measure --from` with --regions uses the same recordings.",
        )
    )


def _play(
    session: Session, plan: Plan, denoiser: Denoiser, guide: Guide, count: Callable[[Frame], None]
) -> Frame:
    """Give `count` the frames after the denoiser has settled, and return the last."""
    runs = groupby(session.cycles(), lambda start: session.label(start).epoch)
    starts = max((list(run) for _, run in runs), key=len, default=[])[: plan.settle + plan.frames]
    if len(starts) < plan.settle + plan.frames:
        raise InputError(
            f"{session.path} has {len(starts)} frames in a row, "
            f"and {plan.settle} to settle and {plan.frames} to count are needed."
        )

    def fields(_stop: Event) -> Generator[Field, None, None]:
        for start in starts:
            guide.check()
            yield from session.fields_of([start])

    def measure(frame: Frame) -> Frame:
        guide.done += 1
        if guide.done > plan.settle:
            count(frame)
        return frame

    pipeline = denoising_pipeline(
        fields, denoiser, [Stage("measure", measure)], live=False, look_ahead=True
    )
    pipeline.run()
    last = pipeline.output.take()
    assert isinstance(last, Frame)
    return last
