"""Commands for the lab bench."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer
from rich.text import Text

from icmos_app.cli import common
from icmos_app.cli.common import chosen_rig, messages, ready_denoiser, tell
from icmos_app.errors import InputError

if TYPE_CHECKING:
    from icmos_app.lab.procedure import Feed, Guide
    from icmos_app.lab.regions import Area, Point
    from icmos_app.lab.setup import Setup
    from icmos_app.session.recorder import Recorder
    from icmos_app.sources import Source
    from icmos_models.layout import Plane

app = typer.Typer()
Outcome = TypeVar("Outcome")
TubeGain = Annotated[
    str | None, typer.Option(metavar="TEXT", help="The tube's hand-set gain, for the record.")
]


@app.command()
def measure(
    folder: Annotated[Path, typer.Argument(help="For the report, the table and the recordings.")],
    rig: common.RigFile = None,
    simulate: common.Simulate = False,
    earlier: Annotated[
        Path | None,
        typer.Option("--from", metavar="FOLDER", help="Measure these recordings again."),
    ] = None,
    mode: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A mode's name, key or lux; repeatable. All if none."),
    ] = None,
    regions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Regions that the window saved.")
    ] = None,
    tube_gain: TubeGain = None,
    notes: Annotated[str | None, typer.Option(help="Shown in the report.")] = None,
    settle: Annotated[
        int | None, typer.Option(help="Frames for the denoiser to settle.  [default: 30]")
    ] = None,
    frames: Annotated[int | None, typer.Option(help="Frames that count.  [default: 20]")] = None,
    model: common.Model = common.DEFAULT_MODEL,
    force: Annotated[
        bool, typer.Option("--force", help="Replace the results; old recordings are moved aside.")
    ] = False,
) -> None:
    """Record each illuminant mode, and write table.csv and report.html."""
    from icmos_app.lab import protocol
    from icmos_app.lab.analysis import analyse
    from icmos_app.lab.report import headlines, write_results
    from icmos_app.lab.setup import read_regions

    if sum(map(bool, (rig, simulate, earlier))) != 1:
        raise InputError("Give one of --rig FILE, --simulate and --from FOLDER.")
    if earlier and mode:
        raise InputError("--from measures every mode that was recorded, so it takes no --mode.")
    common.check_range(settle, "--settle", 0, protocol.MOST_FRAMES)
    common.check_range(frames, "--frames", 3, protocol.MOST_FRAMES)
    protocol.check_free(
        folder, [*protocol.RESULTS, *([] if earlier else [protocol.RECORDINGS])], force
    )
    areas = read_regions(regions) if regions else None
    counts = _given(settle=settle, frames=frames)

    def amended(setup: "Setup") -> "Setup":
        setup = setup.changed(**_given(tube_gain=tube_gain, notes=notes))
        return setup.with_areas(areas) if areas else setup

    if earlier:
        plan, recordings = protocol.read_plan(earlier)
        plan = plan.model_copy(update={"setup": amended(plan.setup), **counts})
        denoiser = ready_denoiser(model)
    else:
        with chosen_rig(rig, simulate) as source:
            assert source.bench
            bench, recordings = source.bench, folder / protocol.RECORDINGS
            modes = [*dict.fromkeys(map(bench.find, mode or []))] or bench.setup.modes
            setup, denoiser = amended(bench.setup.with_areas(source.areas)), ready_denoiser(model)
            with _streaming(source, denoiser.name) as (feed, recorder):
                if rig and not setup.tube_gain:
                    typed = _answer("Type the tube's hand-set gain, for the report", needed=False)
                    setup = setup.changed(tube_gain=typed)
                blank = protocol.Plan(setup=setup).model_copy(update=counts)
                plan = _guided(
                    lambda guide: protocol.Measuring(bench, feed, guide).record(
                        recorder, folder, blank, modes
                    )
                )
    levels = _guided(lambda guide: analyse(plan, recordings, denoiser, guide))
    with messages.status("Writing the report"):
        write_results(folder, plan, levels, denoiser, force)
    print(*headlines(levels), sep="\n")
    tell(f"Wrote {folder / protocol.REPORT} and {folder / protocol.TABLE}.")


@app.command()
def calibrate(
    rig: common.RigFile = None,
    simulate: common.Simulate = False,
    steps: Annotated[
        str, typer.Option(help="Those left out keep what the present calibration has.")
    ] = "dark,flat,colour",
    mode: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Calibrate in this mode, and for it alone."),
    ] = None,
    corners: Annotated[
        str | None,
        typer.Option(
            metavar="X,Y,X,Y,X,Y,X,Y", help="The middles of the checker's corner patches."
        ),
    ] = None,
    tube_gain: TubeGain = None,
    use: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Go back to this calibration; measure nothing."),
    ] = None,
) -> None:
    """Measure the rig's defects and colours, and correct them from now on."""
    from icmos_app.lab.calibrating import STEPS, Calibrating
    from icmos_app.lab.calibration_file import read_calibration
    from icmos_app.lab.regions import lay_checker

    chosen = set(steps.lower().replace("color", "colour").replace(",", " ").split())
    if not chosen or chosen - set(STEPS):
        raise InputError(f"--steps takes some of {', '.join(STEPS)}, not '{steps}'.")
    points, saved = _points(corners) if corners else None, read_calibration(use) if use else None
    with chosen_rig(rig, simulate) as source:
        assert source.bench
        bench = source.bench
        only = bench.find(mode) if mode else None
        if not (saved or points or "colour" not in chosen or any(a.patch for a in source.areas)):
            raise InputError(
                "The colour step needs to know where the checker is. Lay it in the window, "
                "give --corners, or leave it out with --steps dark,flat."
            )

        def checker(picture: "Plane") -> Sequence["Area"]:
            return lay_checker(points, picture) if points else source.areas

        def run(guide: "Guide") -> Path:
            job = Calibrating(bench, feed, guide)
            if saved:
                return job.adopt(saved, only)
            path = job.run(only, chosen, checker, tube_gain)
            findings.extend(job.findings)
            return path

        findings: list[str] = []
        with _streaming(source) as (feed, _):
            path = _guided(run, unattended=simulate)
    print(*findings, f"Saved {path}, which is now in use.", sep="\n")


def _given(**options: object) -> dict[str, object]:
    return {name: value for name, value in options.items() if value is not None}


def _points(text: str) -> list["Point"]:
    try:
        numbers = [int(part) for part in text.replace(",", " ").split()]
    except ValueError:
        numbers = []
    if len(numbers) != 8 or not all(0 <= number < 100_000 for number in numbers):
        raise InputError(f"--corners takes four points, as eight whole numbers, not '{text}'.")
    return list(zip(numbers[::2], numbers[1::2], strict=True))


@contextmanager
def _streaming(source: "Source", model: str | None = None) -> Iterator[tuple["Feed", "Recorder"]]:
    from icmos_app.lab.procedure import Feed
    from icmos_app.pipeline.runner import Pipeline, Stage
    from icmos_app.session.recorder import Recorder
    from icmos_drivers.rig import TUBE_WARNING

    assert source.rig
    for note in [] if source.simulated else [TUBE_WARNING, *source.rig.notices]:
        tell(note)
    with closing(Recorder(source, model)) as recorder:
        feed = Feed(recorder.offer)
        with Pipeline(source.fields, [Stage("acquire", feed.offer)], live=True) as feed.stream:
            yield feed, recorder


def _answer(request: str, needed: bool = True) -> str:
    tell(f"{request}, then press Enter.")
    if not (line := sys.stdin.readline()) and needed:
        raise InputError(f"Nobody answered '{request}'. Run this in a terminal.")
    return line.strip()


def _guided(work: Callable[["Guide"], Outcome], unattended: bool = False) -> Outcome:
    """Progress and questions stay on this thread, where Ctrl-C arrives."""
    from icmos_app.lab.procedure import Guide

    guide, title = Guide(), ""
    with ThreadPoolExecutor(1) as worker, messages.status("Starting") as status:
        running = worker.submit(work, guide)
        try:
            while not running.done():
                if guide.title != title and not messages.is_terminal:
                    tell(title := guide.title)
                status.update(Text(f"{guide.title} ({guide.done} of {guide.total})"))
                if guide.request:
                    if not unattended:
                        status.stop()
                        _answer(guide.request)
                        status.start()
                    guide.answer()
                time.sleep(0.02)
        finally:
            guide.cancel.set()
    return running.result()
