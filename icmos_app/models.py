"""Finds the model that a user names."""

from pathlib import Path

from icmos_app.errors import InputError
from icmos_models.denoiser import Denoiser
from icmos_resources import WEIGHTS


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(WEIGHTS.glob("*.onnx"))}


def open_denoiser(model: str) -> Denoiser:
    """`model` is the name of a shipped model, or the path of a model file."""
    shipped = shipped_models()
    path = shipped.get(model.lower(), Path(model))
    if not path.exists():
        names = ", ".join(shipped)
        raise InputError(f"There is no model '{model}'. Give a model file, or one of: {names}.")
    return Denoiser.open(path)
