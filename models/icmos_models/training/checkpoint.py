"""Trained weights on disk, as safetensors, which cannot carry code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from icmos_models.errors import ModelError
from icmos_models.layout import FORMAT_VERSION
from icmos_models.model_file import Family
from icmos_models.training.dkpnn import Dkpnn
from icmos_models.training.format_2 import Format2Dkpnn, from_format_1
from icmos_models.training.paper import PaperDkpnn
from icmos_models.training.polisher import QualityDkpnn

Network = Dkpnn | Format2Dkpnn | QualityDkpnn | PaperDkpnn
NETWORKS: dict[Family, type[Network]] = {
    Family.LIVE: Dkpnn,
    Family.QUALITY: QualityDkpnn,
    Family.PAPER: PaperDkpnn,
}


@dataclass(frozen=True, slots=True)
class Checkpoint:
    model: Network
    step: int  # how many it has been trained for
    recipe: dict[str, Any]  # what a resumed run carries on with


def family_of(model: Network) -> Family:
    families = (family for family, network in NETWORKS.items() if isinstance(model, network))
    return next(families, Family.LIVE)


def step_of(model: Dkpnn | Format2Dkpnn | QualityDkpnn) -> Dkpnn | Format2Dkpnn:
    return model.step if isinstance(model, QualityDkpnn) else model


def save(checkpoint: Checkpoint, path: Path) -> None:
    """Replace `path` in one move, so that a kill leaves the last checkpoint whole."""
    step = getattr(checkpoint.model, "step", checkpoint.model)
    details = {
        "format": 2 if isinstance(step, Format2Dkpnn) else FORMAT_VERSION,
        "step_widths": step.widths,
        "family": family_of(checkpoint.model),
        "widths": checkpoint.model.widths,
        "step": checkpoint.step,
        "recipe": checkpoint.recipe,
    }
    unfinished = path.with_name(f"{path.name}.partial")
    save_file(checkpoint.model.state_dict(), unfinished, metadata={"icmos": json.dumps(details)})
    unfinished.replace(path)


def load(path: Path) -> Checkpoint:
    if not path.is_file():
        raise ModelError(f"There is no checkpoint {path}.")
    try:
        with safe_open(path, framework="pt") as file:
            details = json.loads((file.metadata() or {})["icmos"])
        if details["format"] > FORMAT_VERSION:
            raise ModelError(f"{path} has format {details['format']}; it needs a newer icmos.")
        model, tensors = _network_for(details), load_file(path)
        model.load_state_dict(from_format_1(tensors, model) if details["format"] == 1 else tensors)
        return Checkpoint(model, details["step"], details.get("recipe", {}))
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ModelError(f"{path} is not a checkpoint made by `icmos model train`.") from error


def _network_for(details: dict[str, Any]) -> Network:
    family, widths = details.get("family", Family.LIVE), tuple(details["widths"])
    step = Dkpnn if details["format"] >= 3 else Format2Dkpnn
    model = step(widths) if family == Family.LIVE else NETWORKS[family](widths)
    if isinstance(model, QualityDkpnn):
        model.step = step(tuple(details.get("step_widths", (32, 48, 96))))
    return model
