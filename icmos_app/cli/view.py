"""Commands that run the live pipeline."""

import json
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from icmos_app.cli.common import (
    DEFAULT_MODEL,
    Black,
    Force,
    Json,
    Model,
    White,
    ready_denoiser,
    tell,
)
from icmos_app.errors import InputError
from icmos_app.files.output import check_output, new_file

LONGEST_RUN_S = 2_000_000  # Qt's timers count milliseconds in 32 bits


def view(
    source: Annotated[Path | None, typer.Argument(help="A TIFF stack of fields to play.")] = None,
    simulate: Annotated[bool, typer.Option("--simulate", help="Use the simulated rig.")] = False,
    seconds: Annotated[
        float | None, typer.Option(help="Close this long after the first picture.")
    ] = None,
    screenshot: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Save the window as it closes.")
    ] = None,
    black: Black = None,
    white: White = None,
    model: Model = DEFAULT_MODEL,
    force: Force = False,
) -> None:
    """Open the window, on a file or on the simulated rig."""
    from icmos_app.files.fields import check_fields, choose_levels
    from icmos_app.files.tiff_stack import TiffStack
    from icmos_app.sources import playback_source, simulated_source

    if source and simulate:
        raise InputError("Give a file or --simulate, not both.")
    if not source and (black, white) != (None, None):
        raise InputError("--black and --white are for a file; a rig knows its own levels.")
    if seconds is not None and not 0 <= seconds <= LONGEST_RUN_S:
        raise InputError(f"--seconds must be from 0 to {LONGEST_RUN_S}.")
    try:
        from icmos_app.window.app import start_qt, watch
    except ImportError as error:
        raise InputError(
            f"Qt cannot load ({error}); ./run installs its system libraries."
        ) from error

    start_qt()  # first, because with no display it ends the process
    with ExitStack() as stack:
        if screenshot:
            check_output(screenshot, force, source)
            screenshot = stack.enter_context(new_file(screenshot, force))
        if source:
            file = stack.enter_context(TiffStack(source))
            check_fields(file, tell)
            video = playback_source(file, choose_levels(file, black, white, tell))
        else:
            video = simulated_source()
        window = watch(video, ready_denoiser(model), seconds, screenshot)
    if seconds is not None:
        tell(f"{video.name}: {' '.join(window.rate.text().split())}")


def bench(
    size: Annotated[tuple[int, int], typer.Option(metavar="W H", min=32, max=6000)] = (1280, 1024),
    frames: Annotated[int, typer.Option(min=1, help="Colour frames to time.")] = 40,
    model: Model = DEFAULT_MODEL,
    as_json: Json = False,
) -> None:
    """Time each stage, and the whole pipeline fed from memory."""
    from icmos_app.bench import run_bench

    denoiser = ready_denoiser(model)
    timings = run_bench(denoiser, size, frames)
    if as_json:
        print(json.dumps({"device": denoiser.device, "timings": [asdict(t) for t in timings]}))
        return
    print(f"{size[0]}x{size[1]}, {model} on {denoiser.device}")
    print(f"{'':18}{'ms/frame':>10}{'frames/s':>10}{'x denoise':>11}")
    for t in timings:
        print(
            f"{t.name:18}{t.milliseconds:10.1f}{1e3 / t.milliseconds:10.1f}{t.times_denoiser:11.2f}"
        )
