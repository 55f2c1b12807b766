"""Commands for the lab bench."""

import typer

app = typer.Typer()
