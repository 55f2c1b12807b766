"""Turns cycles of red, green and blue fields into clean colour frames, without torch."""

from pathlib import Path
from typing import Protocol

import numpy as np

from icmos_models.errors import ModelError
from icmos_models.fused.engine import FusedEngine
from icmos_models.graph_engine import GraphEngine, has_cuda_driver
from icmos_models.layout import SIZE_MULTIPLE
from icmos_models.model_file import ModelFile
from icmos_models.priors import Plane, PriorEstimator, Priors


class Engine(Protocol):
    """Runs one step of a model at a time, and keeps the state between steps."""

    device: str

    def reset(self, height: int, width: int) -> None:
        """Start again from a blank state, at a size that is a multiple of `SIZE_MULTIPLE`."""

    def step(self, fields: Plane, priors: Priors) -> Plane:
        """Return the frame for (3, height, width) fields; later steps leave it unchanged."""


class Denoiser:
    """Follows one stream. It remembers earlier frames and never waits for later ones."""

    def __init__(self, engine: Engine, path: Path | None = None) -> None:
        self._engine, self.path = engine, path
        self.name = path.stem if path else "unnamed"
        self.device = engine.device
        self.reset()

    @classmethod
    def open(cls, path: Path) -> "Denoiser":
        """Use CUDA if a trial frame really runs on it, and the CPU otherwise."""
        model = ModelFile(path)
        trouble = " (no CUDA GPU)"
        # ONNX Runtime's errors share no base class but Exception.
        if has_cuda_driver():
            try:
                return cls(GraphEngine(model, cuda=True), path)._tried()
            except Exception as error:
                trouble = f" (not CUDA: {error})"
        try:
            denoiser = cls(FusedEngine(model), path)._tried()
        except Exception as error:
            raise ModelError(f"The model {path} does not run: {error}") from error
        denoiser.device += trouble
        return denoiser

    def reset(self) -> None:
        """Forget earlier frames, as after a change of light."""
        self._shape: tuple[int, ...] = ()

    def __call__(self, fields: Plane, cycles_elapsed: int = 1) -> Plane:
        """Return the read-only (3, height, width) frame at green's instant.

        `fields` has that shape too, in linear light with black 0 and white 1. If cycles were
        skipped since the last call, say so with `cycles_elapsed`, or motion is overestimated.
        """
        if fields.ndim != 3 or len(fields) != 3 or not fields.size:
            raise ValueError(f"Expected fields shaped (3, height, width), not {fields.shape}.")
        _, height, width = fields.shape
        padded = np.require(fields, np.float32, ["C", "W"])
        if height % SIZE_MULTIPLE or width % SIZE_MULTIPLE:
            margins = ((0, 0), (0, -height % SIZE_MULTIPLE), (0, -width % SIZE_MULTIPLE))
            padded = np.pad(padded, margins, "symmetric")
        if fields.shape != self._shape:
            self._shape, self._priors = fields.shape, PriorEstimator()
            self._engine.reset(*padded.shape[1:])
        priors = self._priors.estimate(padded, cycles_elapsed)
        frame = self._engine.step(padded, priors)[:, :height, :width]
        frame.flags.writeable = False  # it is also the state
        return frame

    def _tried(self) -> "Denoiser":
        self(np.zeros((3, 2 * SIZE_MULTIPLE, 2 * SIZE_MULTIPLE), np.float32))
        self.reset()
        return self
