"""Trained weights on disk, as safetensors, which cannot carry code."""

import json
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from icmos_models.errors import ModelError
from icmos_models.layout import FORMAT_VERSION
from icmos_models.training.dkpnn import Dkpnn


def save(model: nn.Module, widths: tuple[int, int, int], step: int, path: Path) -> None:
    """Replace `path` in one move, so that a kill leaves the last checkpoint whole."""
    details = {"format": FORMAT_VERSION, "widths": widths, "step": step}
    unfinished = path.with_name(f"{path.name}.partial")
    save_file(model.state_dict(), unfinished, metadata={"icmos": json.dumps(details)})
    unfinished.replace(path)


def load(path: Path) -> tuple[Dkpnn, int]:
    """Return the network and the number of steps it has been trained for."""
    if not path.is_file():
        raise ModelError(f"There is no checkpoint {path}.")
    try:
        with safe_open(path, framework="pt") as file:
            details = json.loads((file.metadata() or {})["icmos"])
        if details["format"] != FORMAT_VERSION:
            raise ModelError(f"{path} has format {details['format']}; it needs a newer icmos.")
        model = Dkpnn(tuple(details["widths"]))
        model.load_state_dict(load_file(path))
    except (SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise ModelError(f"{path} is not a checkpoint made by `icmos model train`.") from error
    return model, details["step"]
