"""Finds the model that a user names."""

import time
from pathlib import Path

import numpy as np

from icmos_app.errors import InputError
from icmos_models.denoiser import Denoiser
from icmos_resources import WEIGHTS

TRIAL_FRAMES = 4
HEADROOM = 1.25  # the window needs time too


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(WEIGHTS.glob("*.onnx"))}


def find_model(model: str, suffix: str = ".onnx") -> Path:
    """`model` is the name of a shipped model, or the path of a file."""
    shipped = shipped_models()
    path = shipped[model.lower()].with_suffix(suffix) if model.lower() in shipped else Path(model)
    if not path.exists():
        names = ", ".join(shipped)
        raise InputError(f"There is no model '{model}'. Give a model file, or one of: {names}.")
    return path


def open_denoiser(model: str) -> Denoiser:
    return Denoiser.open(find_model(model))


def best_for_video(live: Denoiser, size: tuple[int, int], frames_per_s: float) -> Denoiser:
    """`quality`, if it runs on CUDA and holds that rate; otherwise `live`."""
    if live.device != "CUDA" or (quality := open_denoiser("quality")).device != "CUDA":
        return live
    fields = np.random.default_rng(0).random((3, *size[::-1]), np.float32)
    quality(fields)  # a new size makes CUDA choose its algorithms
    started = time.perf_counter()
    for _ in range(TRIAL_FRAMES):
        quality(fields)
    rate = TRIAL_FRAMES / (time.perf_counter() - started)
    quality.reset()
    return quality if rate >= HEADROOM * frames_per_s else live
