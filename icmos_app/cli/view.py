"""The command that opens the window."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from icmos_app.cli.common import (
    DEFAULT_MODEL,
    Black,
    Force,
    Model,
    RigFile,
    White,
    messages,
    ready_denoiser,
    tell,
)
from icmos_app.errors import InputError
from icmos_app.files.output import check_output, new_file
from icmos_app.preferences import last_rig
from icmos_drivers.errors import RigError

if TYPE_CHECKING:
    from icmos_app.sources import Source

LONGEST_RUN_S = 2_000_000  # Qt's timers count milliseconds in 32 bits


def view(
    source: Annotated[Path | None, typer.Argument(help="A TIFF stack of fields to play.")] = None,
    rig: RigFile = None,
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
    """Open the window on a file, a rig, the last rig used, or failing those the simulated rig."""
    from icmos_app.files.fields import check_fields, choose_levels
    from icmos_app.files.tiff_stack import TiffStack
    from icmos_app.sources import playback_source, simulated_source

    if sum(map(bool, (source, rig, simulate))) > 1:
        raise InputError("Give only one of a file, --rig and --simulate.")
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
        elif rig_file := rig or (None if simulate else last_rig()):
            video = stack.enter_context(_connected(rig_file, remembered=rig is None))
        else:
            video = simulated_source()
        window = watch(video, ready_denoiser(model), seconds, screenshot)
    if seconds is not None:
        tell(f"{video.name}: {' '.join(window.rate.text().split())}")


@contextmanager
def _connected(path: Path, remembered: bool) -> Iterator["Source"]:
    """Open the devices before the window, so that a fault at the start is one line of error."""
    from icmos_app.sources import rig_source

    try:
        source = rig_source(path)
        assert source.rig
        with messages.status("Connecting to the rig"):
            source.rig.connect()
    except RigError as error:
        if not remembered:
            raise
        raise RigError(
            f"{error} This is the last rig used; `icmos view --simulate` needs none."
        ) from error
    with closing(source.rig):
        yield source
