"""Commands that enhance still pictures."""

import typer

app = typer.Typer()
