"""Commands that make models. They need the `train` extra."""

from collections import deque
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer

from icmos_app.cli.common import Force, messages, tell
from icmos_app.errors import InputError
from icmos_app.files.output import check_output, new_file

REPORT_EVERY = 100  # steps

app = typer.Typer(help="Train and export denoising models.", no_args_is_help=True)


def _require_training_extra() -> None:
    if not all(map(find_spec, ("onnxscript", "safetensors", "torch"))):
        raise InputError(
            "This needs the `train` extra: run `pip install '.[train]'` in the project."
        )


@app.command()
def train(
    data: Annotated[Path, typer.Argument(help="A folder of clean colour videos and photographs.")],
    weights: Annotated[Path, typer.Argument(help="The .safetensors file that keeps the result.")],
    steps: Annotated[int, typer.Option(min=1)] = 40_000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    resume: Annotated[
        bool, typer.Option("--resume", help="Carry on from WEIGHTS' last step.")
    ] = False,
    threads: Annotated[
        int | None, typer.Option(min=1, help="For the network; data takes one more.")
    ] = None,
    force: Force = False,
) -> None:
    """Train the `live` network, on the GPU if there is one."""
    _require_training_extra()
    if weights.exists() and not (resume or force):
        raise InputError(
            f"{weights} already exists; add --resume to carry on, or --force to start again."
        )
    check_output(weights, force=True)
    import torch

    from icmos_models.training import checkpoint, trainer
    from icmos_models.training.footage import load_footage

    start = checkpoint.load(weights) if resume else None
    if start and start[1] >= steps:
        raise InputError(f"{weights} has had {start[1]} steps already; give a larger --steps.")
    if threads:
        torch.set_num_threads(threads)
    with messages.status("Reading the footage"):
        footage = load_footage(data)
    losses = deque[float](maxlen=REPORT_EVERY)

    def report(step: int, loss: float) -> None:
        losses.append(loss)
        if step % REPORT_EVERY == 0 or step == steps:
            tell(f"step {step} of {steps}: loss {fmean(losses):.4f}")

    trainer.train(footage, weights, trainer.Recipe(steps, seed), start, report)


@app.command()
def export(
    weights: Annotated[Path, typer.Argument(help="A .safetensors file from `icmos model train`.")],
    output: Annotated[Path, typer.Argument(help="The .onnx file to write.")],
    force: Force = False,
) -> None:
    """Write trained weights as a model file, for --model."""
    _require_training_extra()
    from icmos_models.training import checkpoint
    from icmos_models.training.export import export as to_onnx

    model, _ = checkpoint.load(weights)
    check_output(output, force, weights)
    with new_file(output, force) as scratch, messages.status("Exporting"):
        scratch.write_bytes(to_onnx(model))
