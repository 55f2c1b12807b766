"""The command that opens the window."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from icmos_app.cli import common
from icmos_app.cli.common import DEFAULT_MODEL, check_range, connected, ready_denoiser, tell
from icmos_app.errors import InputError
from icmos_app.files.output import check_output, new_file
from icmos_app.preferences import last_rig
from icmos_drivers.errors import RigError


def view(
    source: Annotated[
        Path | None, typer.Argument(help="A session, file or folder to play.")
    ] = None,
    rig: common.RigFile = None,
    simulate: common.Simulate = False,
    seconds: Annotated[
        float | None, typer.Option(help="Close this long after the first picture.")
    ] = None,
    screenshot: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Save the window as it closes.")
    ] = None,
    black: common.Black = None,
    white: common.White = None,
    order: common.Order = None,
    offset: common.Offset = 0,
    mono: common.Mono = False,
    grey: common.Grey = False,
    gamma: common.Gamma = None,
    rate: common.Rate = None,
    model: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="live, or quality on a GPU that keeps up with it."),
    ] = None,
    force: common.Force = False,
) -> None:
    """Open the window on a file, a rig, the last rig used, or failing those the simulated rig."""
    from icmos_app.files.options import ImportOptions
    from icmos_app.files.remembered import recall_options
    from icmos_app.models import best_for_video
    from icmos_app.readers import ndtiff_folder
    from icmos_app.sources import replay_source, simulated_source

    options = ImportOptions(black, white, order, offset, mono, gamma, rate, grey=grey)
    if sum(map(bool, (source, rig, simulate))) > 1:
        raise InputError("Give only one of a file, --rig and --simulate.")
    if not source and options != ImportOptions():
        raise InputError("Levels, order, gamma and rate are for a file; a rig knows its own.")
    check_range(seconds, "--seconds")
    try:
        from icmos_app.window.app import start_qt, watch
    except ImportError as error:
        raise InputError(
            f"Qt cannot load ({error}); ./run installs its system libraries."
        ) from error

    start_qt()  # first, because with no display it ends the process
    with ExitStack() as stack:
        if screenshot:
            if screenshot.suffix.lower() != ".png":
                raise InputError(f"The screenshot must be a .png file, not {screenshot}.")
            check_output(screenshot, force, source)
            screenshot = stack.enter_context(new_file(screenshot, force))
        if source:
            if options == ImportOptions() and (
                remembered := recall_options(ndtiff_folder(source) or source)
            ):
                options = remembered
                tell("Reading the file as it was last set in the window.")
            video = replay_source(source, options)
            for note in video.notes:
                tell(note)
        elif rig_file := rig or (None if simulate else last_rig()):
            try:
                video = stack.enter_context(connected(rig_file))
            except RigError as error:
                hint = (
                    "" if rig else " This is the last rig used; `icmos view --simulate` needs none."
                )
                raise RigError(f"{error}{hint}") from error
        else:
            video = simulated_source()
        denoiser = ready_denoiser(model or DEFAULT_MODEL)
        if model is None:
            denoiser = best_for_video(denoiser, *video.most_demanded)
        window = watch(video, denoiser, seconds, screenshot)
    if seconds is not None:
        tell(f"{video.name}: {' '.join(window.rate.text().split())}")
