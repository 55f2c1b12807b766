"""Fits a model to one tube, from its own recordings of still scenes.

The temporal mean is the truth. Motion is made by shifting and cutting the recorded fields by whole
pixels, so the noise stays exactly the tube's own, whatever its law.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from icmos_models.denoiser import Denoiser
from icmos_models.errors import ModelError
from icmos_models.evaluation.scores import psnr
from icmos_models.fused.rows import halved
from icmos_models.layout import SIZE_MULTIPLE, Plane
from icmos_models.model_file import ModelFile
from icmos_models.priors import gain_for
from icmos_models.training import checkpoint, trainer
from icmos_models.training.checkpoint import Checkpoint
from icmos_models.training.export import export
from icmos_models.training.lessons import LiveLesson
from icmos_models.training.noise import Take, log_uniform
from icmos_models.training.paper import PaperDkpnn
from icmos_models.training.paths import camera_path, wander
from icmos_models.training.recipe import make_recipe
from icmos_models.training.sequences import CHUNK

FEWEST_CYCLES, SMALLEST_SIDE = 24, 256
SIDE = 192  # of a take
HELD_OUT = 0.25  # this much of each picture, at its right, is never trained on
TRIALS = 24
SMALLEST_GAIN_DB = 0.05
RATE = 8e-4


@dataclass(frozen=True, slots=True)
class Still:
    cycles: Plane  # (cycles, 3, height, width), linear
    mean: Plane

    @classmethod
    def of(cls, cycles: Plane, name: str) -> "Still":
        """Takes `cycles` over, and brightens them as the denoiser would."""
        if len(cycles) < FEWEST_CYCLES or min(cycles.shape[2:]) < SMALLEST_SIDE:
            raise ModelError(
                f"{name} needs {FEWEST_CYCLES} colour frames, {SMALLEST_SIDE} pixels a side."
            )
        _check_still(cycles, name)
        cycles *= gain_for(cycles.mean(axis=0), 1)
        return cls(cycles, cycles.mean(axis=0))

    def parted(self) -> tuple["Still", "Still"]:
        edge = round(self.mean.shape[2] * (1 - HELD_OUT))
        left, right = (Still(self.cycles[..., s], self.mean[..., s]) for s in np.s_[:edge, edge:])
        return left, right


@dataclass(frozen=True, slots=True)
class Outcome:
    before_db: float
    after_db: float
    model: bytes | None  # the new model file, if it is better


def adapt(stills: list[Still], start: Checkpoint, steps: int, report: trainer.Report) -> Outcome:
    if isinstance(start.model, PaperDkpnn):
        raise ModelError("Only a `live` or a `quality` model can be adapted.")
    taught, held_out = zip(*(still.parted() for still in stills), strict=True)
    rng = np.random.default_rng(0)
    trials = [shuffle(held_out, False, rng) for _ in range(TRIALS)]
    before = _score(export(start.model), trials)
    network = checkpoint.step_of(start.model)
    lesson = LiveLesson(
        make_recipe({"steps": steps, "rate": RATE}), network, partial(shuffle, taught)
    )
    with TemporaryDirectory() as folder:
        weights = Path(folder, "adapted.safetensors")
        trainer.train(lesson, Checkpoint(start.model, 0, {}), weights, report)
        adapted = export(checkpoint.load(weights).model)
    after = _score(adapted, trials)
    return Outcome(before, after, adapted if after > before + SMALLEST_GAIN_DB else None)


def shuffle(stills: tuple[Still, ...], binned: bool, rng: np.random.Generator) -> Take:
    """A moving view of one recording, with moving patches of it in front."""
    still = stills[rng.integers(len(stills))]
    count = 3 * CHUNK * int(rng.integers(1, 5))
    height, width = still.mean.shape[1:]
    size = np.minimum((width, height), SIDE) // SIZE_MULTIPLE * SIZE_MULTIPLE
    colours = rng.permutation(3)  # or it would learn this scene's colours by heart
    fields, truth = (
        np.empty((count, *size[::-1]), np.float32),
        np.empty((count, 3, *size[::-1]), np.float32),
    )
    for layer in range(1 + rng.integers(4)):
        shape = np.full((height, width), layer == 0, np.uint8)
        corner = rng.uniform(0, (width, height) - size + 1)
        track = camera_path(count, 7, rng)[:, :2] * (rng.random() < 0.7)
        if layer:
            box = (
                tuple(corner + rng.uniform(0, size)),
                tuple(rng.uniform(12, 120, 2)),
                rng.uniform(0, 180),
            )
            cv2.ellipse(shape, box, 1, -1)
            track = wander(count, log_uniform(rng, 0.4, 11), rng)[:, :2]
        corners = (corner + track).clip(0, (width, height) - size).astype(int)
        moments = rng.permutation(len(still.cycles))
        for index, (x, y) in enumerate(corners):
            rows, columns = slice(y, y + size[1]), slice(x, x + size[0])
            front = shape[rows, columns].view(bool)
            field = still.cycles[moments[index // 3], colours[index % 3], rows, columns]
            np.copyto(fields[index], field, where=front)
            np.copyto(truth[index], still.mean[colours, rows, columns], where=front)
    light = np.float32(rng.uniform(0.7, 1.2))
    parts = (fields, truth[range(count), np.arange(count) % 3], truth[1::3].reshape(fields.shape))
    planes = (light * (halved(part) if binned else part) for part in parts)
    fields, clean, truth = (part.reshape(-1, 3, *part.shape[1:]) for part in planes)
    return Take(fields, clean, truth, (1,) * len(truth))


def _score(model: bytes, trials: list[Take]) -> float:
    denoiser = Denoiser.of(ModelFile(model, Path("the adapted model")))
    pairs = (zip(denoiser.run(take.fields), take.truth, strict=True) for take in trials)
    return fmean(psnr(frame, truth) for pair in pairs for frame, truth in pair)


def _check_still(cycles: Plane, name: str) -> None:
    """In a still scene, cycles far apart differ no more than neighbours do."""
    small = np.stack(
        [
            cv2.resize(c.mean(axis=0), None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA)
            for c in cycles
        ]
    )
    if small.var(axis=0, ddof=1).mean() > 1.5 * np.diff(small, axis=0).var() / 2:
        raise ModelError(f"Something moves in {name}, or its light changes; record a still scene.")
