"""Runs a model on the CPU: fused kernels on either side of its network."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from icmos_models import layout
from icmos_models.fused.look import FIRST_MEMORY, look
from icmos_models.fused.rebuild import STRIP, add_band, add_residual, blend
from icmos_models.fused.rows import halve
from icmos_models.layout import Plane
from icmos_models.model_file import NETWORK, ModelFile
from icmos_models.priors import Priors
from icmos_models.runtime import cpu_threads, open_session

SMALLEST_SHARE = 16  # rows; below this, handing work to a thread costs more than it saves


class FusedEngine:
    def __init__(self, model: ModelFile, threads: int | None = None) -> None:
        self._threads = threads or cpu_threads()
        self.device = f"CPU, {self._threads} threads"
        self._network = open_session(model.part(NETWORK), threads=self._threads)
        self._pool = ThreadPoolExecutor(self._threads, "icmos-kernel")

    def reset(self, height: int, width: int) -> None:
        def pyramid(count: int) -> tuple[Plane, ...]:
            return tuple(np.zeros((3, height >> i, width >> i), np.float32) for i in range(count))

        cells = (height // layout.CELL, width // layout.CELL)
        self._previous = np.zeros((3, height, width), np.float32)
        self._memory = np.zeros((layout.MEMORY_CHANNELS, *cells), np.float32)
        self._features = np.empty((FIRST_MEMORY + layout.MEMORY_CHANNELS, *cells), np.float32)
        self._halves = np.empty((2, 3, height // 2, width // 2), np.float32)
        self._levels, self._pictures = pyramid(layout.BANDS + 1), pyramid(layout.BANDS)

    def step(self, fields: Plane, priors: Priors) -> Plane:
        self.look(fields, priors)
        return self.rebuild(fields, priors, self.predict(priors))

    def state(self) -> tuple[Plane, Plane]:
        return self._previous, self._memory

    def look(self, fields: Plane, priors: Priors) -> None:
        for planes, half in zip((fields, self._previous), self._halves, strict=True):
            self._spread(halve, half.shape[1], planes, half)
        inputs = (fields, *self._halves, priors.flows, self._memory, np.float32(priors.gain))
        self._spread(look, self._features.shape[1], *inputs, self._features)

    def predict(self, priors: Priors) -> list[Plane]:
        feed = {"features": self._features[None], "flows": priors.flows[None]}
        return [batch[0] for batch in self._network.run(NETWORK[1], feed)]

    def rebuild(self, fields: Plane, priors: Priors, kernels: list[Plane]) -> Plane:
        offsets, shares, *bands, residual, self._memory = kernels
        levels, gain = self._levels, np.float32(priors.gain)
        strips = fields.shape[1] // STRIP
        self._spread(blend, strips, fields, self._previous, offsets, shares, gain, levels)
        coarser = levels[-1]
        for index in reversed(range(layout.BANDS)):
            # The caller keeps the last picture, so it cannot be a buffer that we use again.
            picture = self._pictures[index] if index else np.empty_like(fields)
            scale = np.float32(0 if index else 1 / gain)
            inputs = (levels[index], levels[index + 1], coarser, bands[index], scale, shares[6:])
            self._spread(add_band, picture.shape[1], *inputs, picture, self._previous)
            if index == 1:
                self._spread(add_residual, picture.shape[1], residual, picture)
            coarser = picture
        return coarser

    def _spread(self, kernel: Callable[..., None], rows: int, *arguments: object) -> None:
        """Run `kernel(*arguments, start, stop)` over `rows`, shared between the threads."""
        parts = max(1, min(self._threads, rows // SMALLEST_SHARE))
        own, *others = pairwise(rows * part // parts for part in range(parts + 1))
        jobs = [self._pool.submit(kernel, *arguments, *span) for span in others]
        kernel(*arguments, *own)
        for job in jobs:
            job.result()
