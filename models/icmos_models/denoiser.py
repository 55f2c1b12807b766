"""Turns cycles of red, green and blue fields into clean colour frames, without torch."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from icmos_models.errors import ModelError
from icmos_models.followers import Anchored, Follower, Forward, Polished, Tiled, Timed
from icmos_models.fused.engine import FusedEngine
from icmos_models.graph_engine import GraphEngine
from icmos_models.layout import PAPER_MULTIPLE, SIZE_MULTIPLE, Plane
from icmos_models.model_file import ONE_CYCLE, POLISH, Family, ModelFile
from icmos_models.runtime import has_cuda_driver, open_session


class Denoiser:
    """Follows one stream, and remembers its earlier frames."""

    def __init__(self, follower: Follower, model: ModelFile | None = None) -> None:
        self._follower, self._model, self.path = follower, model, model.path if model else None
        self.name = self.path.stem if self.path else "unnamed"
        self.device, self.look_ahead = follower.device, follower.look_ahead
        self.reset()

    @classmethod
    def open(cls, path: Path) -> "Denoiser":
        return cls.of(ModelFile.read(path))

    @classmethod
    def of(cls, model: ModelFile) -> "Denoiser":
        """Use CUDA if a trial frame really runs on it, and the CPU otherwise."""
        path, trouble = model.path, " (no CUDA GPU)"
        # ONNX Runtime's errors share no base class but Exception.
        if has_cuda_driver():
            try:
                return cls(_follower_for(model, cuda=True), model)._tried()
            except Exception as error:
                trouble = f" (not CUDA: {error})"
        try:
            denoiser = cls(_follower_for(model, cuda=False), model)._tried()
        except Exception as error:
            raise ModelError(f"The model {path} does not run: {error}") from error
        denoiser.device += trouble
        return denoiser

    def twin(self, threads: int | None = None) -> "Denoiser":
        """The same model on the same device, with a memory of its own."""
        assert self._model
        return Denoiser(_follower_for(self._model, self.device == "CUDA", threads), self._model)

    def reset(self) -> None:
        """Forget earlier frames, as after a change of light."""
        self._shape: tuple[int, ...] = ()

    def __call__(
        self, fields: Plane, cycles_elapsed: int = 1, later: Sequence[Timed] = ()
    ) -> Plane:
        """Return the (3, height, width) frame at green's instant.

        `fields` has that shape too, in linear light with black 0 and white 1. If cycles were
        skipped since the last call, say so with `cycles_elapsed`, or motion is overestimated.
        `later` holds up to `look_ahead` cycles, which must be those of the next calls.
        """
        if fields.ndim != 3 or len(fields) != 3 or not fields.size:
            raise ValueError(f"Expected fields shaped (3, height, width), not {fields.shape}.")
        _, height, width = fields.shape
        multiple = PAPER_MULTIPLE if isinstance(self._follower, Tiled) else SIZE_MULTIPLE
        cycle = Timed(_padded(fields, multiple), cycles_elapsed)
        if fields.shape != self._shape:
            self._follower.reset(*cycle.fields.shape[1:])
            self._shape = fields.shape
        later = [
            Timed(_padded(planes, multiple), elapsed)
            for planes, elapsed in later[: self.look_ahead]
        ]
        return self._follower.follow(cycle, later)[:, :height, :width]

    def run(self, recording: Iterable[Plane]) -> Iterator[Plane]:
        """Denoise an unbroken run of cycles from a fresh start, looking ahead if the model can."""
        self.reset()
        waiting = deque[Timed]()
        for fields in recording:
            waiting.append(Timed(fields))
            if len(waiting) > self.look_ahead:
                yield self(*waiting.popleft(), list(waiting))
        while waiting:
            yield self(*waiting.popleft(), list(waiting))

    def _tried(self) -> "Denoiser":
        frame = self(np.zeros((3, 2 * SIZE_MULTIPLE, 2 * SIZE_MULTIPLE), np.float32))
        if not np.isfinite(frame).all():
            raise ModelError("its pictures hold values that are not numbers")
        self.reset()
        return self


def _follower_for(model: ModelFile, cuda: bool, threads: int | None = None) -> Follower:
    if model.family is Family.PAPER:
        return Tiled(open_session(model.part(ONE_CYCLE), cuda, threads), "CUDA" if cuda else "CPU")
    fused = model.has_fused_kernels and not cuda
    new_engine = (
        partial(FusedEngine, model, threads)
        if fused
        else partial(GraphEngine, model, cuda, threads)
    )
    if model.family is Family.QUALITY:
        return Anchored(Polished(new_engine, open_session(model.part(POLISH), cuda, threads)))
    return Anchored(Forward(new_engine()))


def _padded(fields: Plane, multiple: int) -> Plane:
    _, height, width = fields.shape
    padded = np.require(fields, np.float32, ["C", "W"])
    if height % multiple or width % multiple:
        margins = ((0, 0), (0, -height % multiple), (0, -width % multiple))
        padded = np.pad(padded, margins, "symmetric")
    return padded
