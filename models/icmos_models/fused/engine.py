"""Runs a model on the CPU: fused kernels between its three networks."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np

from icmos_models import layout
from icmos_models.fused import evidence, look, rebuild
from icmos_models.fused.rows import enlarge_row, f32, halve, halved, sharp_sample
from icmos_models.layout import Plane
from icmos_models.model_file import ALIGNMENT, DETAIL, KERNELS, ModelFile, Part
from icmos_models.priors import Priors
from icmos_models.runtime import cpu_threads, open_session

SMALLEST_SHARE = 16  # rows; below this, handing work to a thread costs more than it saves
NO_RESIDUAL = np.empty((0, 0, 0), f32)


class FusedEngine:
    def __init__(self, model: ModelFile, threads: int | None = None) -> None:
        self._threads = threads or cpu_threads()
        self.device = f"CPU, {self._threads} threads"
        self._networks = {
            part[0][0]: open_session(model.part(part), threads=self._threads)
            for part in (ALIGNMENT, KERNELS, DETAIL)
        }
        self._pool = ThreadPoolExecutor(self._threads, "icmos-kernel")

    def reset(self, height: int, width: int) -> None:
        def planes(count: int, halvings: int) -> Plane:
            # The system gives zeros no memory until they are used, and binning uses only some.
            return np.zeros((count, height >> halvings, width >> halvings), f32)

        self._history, self._memory = planes(3, 1), planes(layout.MEMORY_CHANNELS, 2)
        self._taps, self._binned_taps = planes(7, 0), planes(7, 1)  # as `rebuild.blend` lists them
        self._binned_history, self._aligned = planes(3, 1), planes(6, 1)
        self._evidence = planes(layout.EVIDENCE_CHANNELS, 3)
        self._features = planes(look.FEATURES, 3)
        self._detail_features = planes(layout.DETAIL_FEATURES, 2)
        self._levels, self._details, self._pictures = (
            tuple(planes(3, 1 + index) for index in range(layout.BANDS + 1)) for _ in range(3)
        )

    def state(self) -> tuple[Plane, Plane]:
        return self._history, self._memory

    def step(self, fields: Plane, priors: Priors, may_bin: bool = False) -> Plane:
        # The caller keeps the frame, so it cannot be a buffer that we use again.
        frame, gain = np.empty_like(fields), f32(priors.gain)
        fields, taps = (priors.binned, self._binned_taps) if may_bin else (fields, self._taps)
        self._fit_history(fields)
        history, rows = self._history, fields.shape[1]
        shares, *bands, residual0, residual1, context, self._memory = self._predict(
            fields, taps, priors
        )
        self._spread(rebuild.blend, rows, fields, taps, shares, history)
        picture = self._filter(
            self._bin(history, self._binned_history), gain, bands, (residual0, residual1)
        )
        if may_bin:
            self._spread(rebuild.unbin, frame.shape[1], picture, gain, frame)
        else:
            detail, features = taps[4:], self._detail_features
            inputs = (history, self._levels[0], picture, gain)
            self._spread(look.look_closely, features.shape[1], *inputs, detail, features)
            weights, residual = self._run(DETAIL, features, context)
            self._spread(rebuild.add_band, rows, detail, weights, residual, picture, True, frame)
        self._spread(rebuild.finish, rows, picture if may_bin else frame, gain, shares[6:], history)
        return frame

    def _fit_history(self, fields: Plane) -> None:
        if len(self._history[0]) > len(fields[0]):
            self._history = halved(self._history)
        elif len(self._history[0]) < len(fields[0]):
            binned, self._history = self._history, np.empty_like(fields)
            row = np.empty_like(fields[:, 0])
            for y in range(fields.shape[1]):
                enlarge_row(binned, y, row)
                self._history[:, y] = row

    def _predict(self, fields: Plane, taps: Plane, priors: Priors) -> list[Plane]:
        """Fill `taps`, and return the kernel network's outputs."""
        rows, cells, gain = fields.shape[1], priors.planes.shape[1], f32(priors.gain)
        unit, binned = rows / priors.binned.shape[1], self._binned_taps
        red, blue = fields[:1], fields[2:]

        def sample(source: Plane, offsets: Plane, unit: float, first: int) -> None:
            place = slice(first, first + len(source))
            self._spread(sharp_sample, rows, source, offsets, unit, taps[place])
            self._bin(taps[place], binned[place])

        steady = priors.planes[layout.STEADY : layout.STEADY + 2]
        sample(red, steady, unit, 2)
        sample(blue, steady, -unit, 3)
        still = self._bin(self._history, self._binned_history)
        inputs = (priors.binned, binned[2:4], still, priors.planes, gain)
        self._spread(evidence.align, cells, *inputs, self._aligned, self._evidence)
        self._spread(evidence.compare, cells, self._aligned, self._evidence)
        offsets, cues = self._run(ALIGNMENT, self._evidence, priors.planes, self._memory)
        sample(red, offsets[:2], unit, 0)
        sample(blue, offsets[2:4], unit, 1)
        sample(self._history, offsets[4:], unit, 4)
        planes = (binned[0], priors.binned[1], binned[1], *binned[4:], *binned[2:4], still[1])
        self._spread(
            look.look, cells, planes, self._memory, offsets[4:], cues, gain, self._features
        )
        return self._run(KERNELS, self._features)

    def _filter(
        self, mean: Plane, gain: np.float32, bands: list[Plane], residuals: tuple[Plane, ...]
    ) -> Plane:
        """The binned, companded picture."""
        levels = self._levels
        self._spread(rebuild.build_pyramid, mean.shape[1] // rebuild.STRIP, mean, gain, levels)
        coarser = levels[-1]
        for index in reversed(range(layout.BANDS)):
            detail, picture = self._details[index], self._pictures[index]
            rows, residual = len(detail[0]), (*residuals, NO_RESIDUAL, NO_RESIDUAL)[index]
            self._spread(rebuild.split_off, rows, levels[index], levels[index + 1], detail)
            inputs = (detail, bands[index], residual, coarser, False)
            self._spread(rebuild.add_band, rows, *inputs, picture)
            coarser = picture
        return coarser

    def _bin(self, planes: Plane, out: Plane) -> Plane:
        """`planes` if they are binned already, and otherwise `out`, filled."""
        if planes.shape == out.shape:
            return planes
        self._spread(halve, out.shape[1], planes, out)
        return out

    def _run(self, part: Part, *inputs: Plane) -> list[Plane]:
        feed = {name: planes[None] for name, planes in zip(part[0], inputs, strict=True)}
        return [batch[0] for batch in self._networks[part[0][0]].run(part[1], feed)]

    def _spread(self, kernel: Callable[..., None], rows: int, *arguments: object) -> None:
        """Run `kernel(*arguments, start, stop)` over `rows`, shared between the threads."""
        parts = max(1, min(self._threads, rows // SMALLEST_SHARE))
        own, *others = pairwise(rows * part // parts for part in range(parts + 1))
        jobs = [self._pool.submit(kernel, *arguments, *span) for span in others]
        kernel(*arguments, *own)
        for job in jobs:
            job.result()
