"""Trained weights on disk, as safetensors, which cannot carry code."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from icmos_models.errors import ModelError
from icmos_models.layout import FORMAT_VERSION
from icmos_models.model_file import Family
from icmos_models.training.dkpnn import Dkpnn
from icmos_models.training.paper import PaperDkpnn
from icmos_models.training.polisher import QualityDkpnn

Network = Dkpnn | QualityDkpnn | PaperDkpnn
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
    return next(family for family, network in NETWORKS.items() if isinstance(model, network))


def save(checkpoint: Checkpoint, path: Path) -> None:
    """Replace `path` in one move, so that a kill leaves the last checkpoint whole."""
    details = {
        "format": FORMAT_VERSION,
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
        model = NETWORKS[details.get("family", Family.LIVE)](tuple(details["widths"]))
        tensors = load_file(path)
        model.load_state_dict(_from_format_1(tensors, model) if details["format"] == 1 else tensors)
        return Checkpoint(model, details["step"], details.get("recipe", {}))
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise ModelError(f"{path} is not a checkpoint made by `icmos model train`.") from error


def _from_format_1(old: dict[str, Tensor], model: nn.Module) -> dict[str, Tensor]:
    """The same function in today's network: the layers added since do nothing."""
    tensors = {name: torch.zeros_like(value) for name, value in model.state_dict().items()}
    tensors["heads.blend.bias"][-1] = 6.0  # its history was the filtered frame
    for name, value in old.items():
        renamed = name if name in tensors else ".0.".join(name.rsplit(".", 1))
        tensors[renamed][: len(value)] = value
    return tensors
