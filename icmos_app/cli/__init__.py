"""The `icmos` command. Commands import what they need when they run, to keep start-up short."""

import io
import logging
import signal
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from icmos_app.cli import bench, doctor, enhance, files, lab, model, record, view
from icmos_app.errors import USER_ERRORS, explain
from icmos_app.logs import start_logging

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    view.view,
    record.record,
    files.denoise,
    files.export,
    files.info,
    files.metrics,
    doctor.doctor,
    bench.bench,
):
    app.command()(command)
app.add_typer(lab.app)
app.add_typer(enhance.app)
app.add_typer(model.app, name="model")


@app.callback(invoke_without_command=True)
def start(
    context: typer.Context,
    show_version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Live colour night vision. With no command, opens the window."""
    if show_version:
        print(version("icmos"))
        raise typer.Exit
    if context.invoked_subcommand is None:
        view.view()


def main() -> None:
    # Either one finishes a recording and removes unfinished output, even in a script's background.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    start_logging()
    log = logging.getLogger(__name__)
    log.info("Started with %s", sys.argv[1:])
    try:
        app()
    except Exception as error:
        log.exception("Stopped.")
        expected = isinstance(error, (*USER_ERRORS, MemoryError))
        hint = "" if expected else " (`icmos doctor --bundle FILE.zip` makes a bug report)"
        sys.exit(f"icmos: {explain(error, with_hint=True)}{hint}")
