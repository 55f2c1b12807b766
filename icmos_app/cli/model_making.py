"""Commands that make models. They need the `train` extra."""

from collections import deque
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated

import typer

from icmos_app.cli import common
from icmos_app.cli.common import Force, messages, progress_bar, tell
from icmos_app.errors import InputError
from icmos_app.files.output import check_output, new_file
from icmos_drivers.toml_file import read_toml

if TYPE_CHECKING:
    from icmos_models.training.checkpoint import Checkpoint
    from icmos_models.training.recipe import Recipe

REPORT_EVERY = 100  # steps
Start = Annotated[
    str | None,
    typer.Option(
        "--from", metavar="NAME|FILE", help="A shipped model or a .safetensors file to start from."
    ),
]


def train(
    data: Annotated[Path, typer.Argument(help="A folder of clean colour videos and photographs.")],
    weights: Annotated[Path, typer.Argument(help="The .safetensors file that keeps the result.")],
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="live, quality, paper or paper-narrow.")
    ] = None,
    recipe_file: Annotated[
        Path | None, typer.Option("--recipe", metavar="FILE", help="A TOML file of settings.")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1)] = None,
    seed: Annotated[int | None, typer.Option(min=0)] = None,
    start_from: Start = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Carry on from WEIGHTS' last step.")
    ] = False,
    threads: Annotated[int | None, typer.Option(min=1, help="For the network, on the CPU.")] = None,
    force: Force = False,
) -> None:
    """Train a network, on the GPU if there is one. Curves for TensorBoard go beside WEIGHTS."""
    _require_training_extra()
    if weights.exists() and not (resume or force):
        raise InputError(
            f"{weights} already exists; add --resume to carry on, or --force to start again."
        )
    check_output(weights, force=True)
    import torch

    from icmos_models.training import checkpoint, recipe, trainer
    from icmos_models.training.footage import load_footage

    last = checkpoint.load(weights) if resume else None
    asked = read_toml(recipe_file, "recipe") if recipe_file else {}
    options = {"preset": preset, "steps": steps, "seed": seed}
    settings = recipe.make_recipe(last.recipe if last else {}, asked, options)
    start, new = _starting_point(settings, start_from, last)
    if checkpoint.family_of(start.model) != settings.family:
        raise InputError(f"Those weights are not of the {settings.family} family.")
    if start.step >= settings.steps:
        raise InputError(f"{weights} has had {start.step} steps already; give a larger --steps.")
    if threads:
        torch.set_num_threads(threads)
    with messages.status("Reading the footage"):
        lesson = trainer.lesson_for(settings, start.model, load_footage(data))
    losses = deque[float](maxlen=REPORT_EVERY)

    def report(step: int, loss: float) -> None:
        losses.append(loss)
        if step % REPORT_EVERY == 0 or step == settings.steps:
            tell(f"step {step} of {settings.steps}: loss {fmean(losses):.4f}")

    trainer.train(lesson, start, weights, report, weights.with_name(f"{weights.stem}-curves"), new)


def export(
    weights: Annotated[Path, typer.Argument(help="A .safetensors file from `icmos model train`.")],
    output: Annotated[Path, typer.Argument(help="The .onnx file to write.")],
    force: Force = False,
) -> None:
    """Write trained weights as a model file, for --model."""
    _require_training_extra()
    from icmos_models.training import checkpoint
    from icmos_models.training.export import export as to_onnx

    model = checkpoint.load(weights).model
    check_output(output, force, weights)
    with new_file(output, force) as scratch, messages.status("Exporting"):
        scratch.write_bytes(to_onnx(model))


def adapt(
    recordings: Annotated[list[Path], typer.Argument(help="Sessions or files of still scenes.")],
    output: Annotated[Path, typer.Option(metavar="FILE", help="The .onnx file to write.")],
    start_from: Start = "live",
    steps: Annotated[
        int, typer.Option(min=1, help="The default takes about 7 minutes of one core.")
    ] = 1500,
    black: common.Black = None,
    white: common.White = None,
    grey: common.Grey = False,
    force: Force = False,
) -> None:
    """Fit a model to your own tube. Nothing is written unless the new model is better."""
    _require_training_extra()
    for recording in recordings:
        check_output(output, force, recording)
    from icmos_app.files.stills import read_cycles
    from icmos_models.training import adapt as adapting

    start = _load(start_from or "live")
    with messages.status("Reading the recordings"):
        stills = [
            adapting.Still.of(
                read_cycles(path, black, white, tell, len(recordings), grey), str(path)
            )
            for path in recordings
        ]
    with progress_bar("Adapting", steps) as show:
        outcome = adapting.adapt(stills, start, steps, lambda step, _: show(step))
    print(
        f"On the part of the scenes that was held back: {outcome.before_db:.2f} dB before, "
        f"{outcome.after_db:.2f} dB after."
    )
    if outcome.model is None:
        raise InputError(
            f"The adapted model is no better, so {output} was not written; keep the one you have."
        )
    with new_file(output, force) as scratch:
        scratch.write_bytes(outcome.model)


def _require_training_extra() -> None:
    if not all(map(find_spec, ("onnxscript", "safetensors", "tensorboard", "torch"))):
        raise InputError(
            "This needs the `train` extra: run `pip install '.[train]'` in the project."
        )


def _load(name: str) -> "Checkpoint":
    from icmos_app.models import find_model
    from icmos_models.training import checkpoint

    return checkpoint.load(find_model(name, ".safetensors"))


def _starting_point(
    recipe: "Recipe", name: str | None, last: "Checkpoint | None"
) -> tuple["Checkpoint", bool]:
    """The network for a run, and whether the part that will learn is untrained."""
    from icmos_models.training.checkpoint import Checkpoint
    from icmos_models.training.dkpnn import Dkpnn
    from icmos_models.training.format_2 import Format2Dkpnn
    from icmos_models.training.polisher import QualityDkpnn
    from icmos_models.training.trainer import new_network

    if last:  # a `quality` run can carry on above a better `live`
        newer = _load(name).model if name and isinstance(last.model, QualityDkpnn) else None
        if isinstance(newer, Dkpnn | Format2Dkpnn):
            last.model.step = newer
        return last, False
    model = new_network(recipe)
    given = _load(name or "live").model if name or isinstance(model, QualityDkpnn) else model
    if isinstance(model, QualityDkpnn) and isinstance(given, Dkpnn | Format2Dkpnn):
        model.step, given = given, model
    return Checkpoint(given, 0, {}), given is model
