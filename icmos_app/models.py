"""Finds the model that a user names."""

from pathlib import Path

from icmos_app.errors import InputError
from icmos_models.denoiser import Denoiser
from icmos_resources import WEIGHTS


def open_denoiser(model: str) -> Denoiser:
    """`model` is the name of a shipped model, or the path of a model file."""
    shipped = {path.stem: path for path in WEIGHTS.glob("*.onnx")}
    path = shipped.get(model.lower(), Path(model))
    if not path.exists():
        names = ", ".join(sorted(shipped))
        raise InputError(f"There is no model '{model}'. Give a model file, or one of: {names}.")
    return Denoiser.open(path)
