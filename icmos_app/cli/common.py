"""Options and console output that the commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

if TYPE_CHECKING:
    from icmos_models.denoiser import Denoiser

DEFAULT_MODEL = "live"

Model = Annotated[str, typer.Option(metavar="NAME|FILE", help="A shipped model, or a model file.")]
Black = Annotated[float | None, typer.Option(help="Counts for no light. Estimated if not given.")]
White = Annotated[
    float | None, typer.Option(help="Counts for full scale. From the bit depth if not given.")
]
RigFile = Annotated[Path | None, typer.Option(metavar="FILE", help="A rig file.")]
Force = Annotated[bool, typer.Option("--force", help="Replace an existing file.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]

messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def tell(text: str) -> None:
    messages.print(text)


@contextmanager
def progress_bar(title: str, total: int) -> Iterator[Callable[[], None]]:
    """Yield a function that counts one more. A failed run leaves no bar beside its error."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    progress = Progress(*columns, console=Console(stderr=True), transient=True)
    task = progress.add_task(title, total=total)
    progress.start()
    try:
        yield lambda: progress.advance(task)
    finally:
        progress.live.stop()
    progress.console.print(progress)


def ready_denoiser(model: str) -> "Denoiser":
    with messages.status("Preparing the denoiser; the first start compiles it for this computer"):
        from icmos_app.models import open_denoiser

        return open_denoiser(model)
