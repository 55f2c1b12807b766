"""Commands that make and judge models."""

import typer

from icmos_app.cli import model_judging, model_making

app = typer.Typer(help="Train, adapt, export and evaluate denoising models.", no_args_is_help=True)
for command in (
    model_making.train,
    model_making.export,
    model_making.adapt,
    model_judging.evaluate,
    model_judging.fit_noise,
):
    app.command()(command)
