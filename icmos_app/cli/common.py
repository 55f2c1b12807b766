"""Options and console output that the commands share."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from icmos_app.errors import InputError

if TYPE_CHECKING:
    from icmos_app.sources import Source
    from icmos_models.denoiser import Denoiser

DEFAULT_MODEL = "live"
LONGEST_RUN_S = 2_000_000  # Qt's timers count milliseconds in 32 bits

Model = Annotated[str, typer.Option(metavar="NAME|FILE", help="A shipped model, or a model file.")]
Black = Annotated[
    float | None,
    typer.Option(help="Counts for no light. Otherwise from the file or its noise, or 0."),
]
White = Annotated[
    float | None,
    typer.Option(help="Counts for full scale. Otherwise from the file's depth or type."),
]
Order = Annotated[
    str | None,
    typer.Option(
        metavar="RGB", help="The order in which the colours were taken; this confirms it."
    ),
]
Offset = Annotated[int, typer.Option(help="Fields to skip before the first cycle.")]
Mono = Annotated[
    bool,
    typer.Option(
        "--mono", help="Each picture is one field of a colour cycle, though stored as RGB."
    ),
]
Grey = Annotated[
    bool, typer.Option("--grey", help="The camera has no filter: each picture gives a grey frame.")
]
Gamma = Annotated[
    float | None,
    typer.Option(help="The encoding. Otherwise the file's own, 2.2 for 8-bit colour, or 1."),
]
Rate = Annotated[float | None, typer.Option(help="Fields a second, in place of the file's times.")]
Simulate = Annotated[bool, typer.Option("--simulate", help="Use the simulated rig.")]
RigFile = Annotated[Path | None, typer.Option(metavar="FILE", help="A rig file.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an existing file.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def tell(text: str) -> None:
    messages.print(text)


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the count so far. A failed run leaves no bar beside its error."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    progress = Progress(*columns, console=Console(stderr=True), transient=True)
    task = progress.add_task(title, total=total)
    progress.start()
    try:
        yield lambda done: progress.update(task, completed=done)
    finally:
        progress.live.stop()
    progress.console.print(progress)


def ready_denoiser(model: str) -> "Denoiser":
    with messages.status("Preparing the denoiser; the first start compiles it for this computer"):
        from icmos_app.models import open_denoiser

        return open_denoiser(model)


def check_range(
    value: float | None, option: str, lowest: float = 0, highest: float = LONGEST_RUN_S
) -> None:
    if value is not None and not lowest <= value <= highest:
        raise InputError(f"{option} must be from {lowest} to {highest}.")


@contextmanager
def connected(rig_file: Path) -> Iterator["Source"]:
    """Open the devices first, so that a fault at the start is one line of error."""
    from icmos_app.sources import rig_source

    source = rig_source(rig_file)
    assert source.rig
    with closing(source.rig):
        with messages.status("Connecting to the rig"):
            source.rig.connect()
        yield source


@contextmanager
def chosen_rig(rig_file: Path | None, simulate: bool) -> Iterator["Source"]:
    from icmos_app.sources import simulated_source

    if bool(rig_file) == simulate:
        raise InputError(
            "Give either --rig FILE or --simulate, so that nobody uses a simulation by mistake."
        )
    with connected(rig_file) if rig_file else nullcontext(simulated_source()) as source:
        yield source
