"""Measures regions over a run of frames. It sees no display setting, so none can move a figure."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from icmos_app.lab.chart import LUMINANCE, colour_errors
from icmos_app.lab.metrics import encoded_grey, measure_grey
from icmos_app.lab.regions import Area
from icmos_app.lab.sharpness import mtf50
from icmos_app.pipeline.colour import recolour
from icmos_app.pipeline.frame import Frame
from icmos_models.layout import Plane

FOLLOWED_SIDE = 64  # of the grid of pixels that a large region's SNR rests on
FEWEST_FRAMES = 3  # for an SNR
FEWEST_PATCHES = 6  # for a colour error, since they must settle the exposure too


@dataclass(frozen=True, slots=True)
class Figures:
    """None marks what does not apply to the region, or cannot be measured yet."""

    roughness: float | None = None
    rmsc: float | None = None
    mean: float | None = None  # of the encoded grey, from 0 to 255
    snr_db: float | None = None
    ciede2000: float | None = None
    mtf50: float | None = None


@dataclass(frozen=True, slots=True)
class Result:
    area: Area
    raw: Figures
    denoised: Figures

    @property
    def fall(self) -> float | None:
        return mean_fall([self])


def mean_fall(results: Sequence[Result]) -> float | None:
    """How many times rougher the raw picture is."""
    raw, denoised = mean_of(results, "roughness")
    return raw / denoised if raw and denoised else None


def mean_of(results: Sequence[Result], figure: str) -> tuple[float | None, float | None]:
    """Raw and denoised, over the regions that have both."""
    pairs = [(getattr(r.raw, figure), getattr(r.denoised, figure)) for r in results]
    pairs = [pair for pair in pairs if None not in pair]
    return (fmean(p[0] for p in pairs), fmean(p[1] for p in pairs)) if pairs else (None, None)


class _Gauge:
    """One region of one picture."""

    def __init__(self, area: Area, depth: int) -> None:
        self._area, self._step = area, math.ceil(max(area.box[2:]) / FOLLOWED_SIDE)
        self._lights, self._colours = deque[Plane](maxlen=depth), deque[Plane](maxlen=depth)
        self._noises = deque[tuple[float | None, float, float]](maxlen=depth)

    def add(self, planes: Plane, matrix: Plane) -> None:
        crop = recolour(np.asarray(self._area.box.cut(planes), np.float32), matrix)
        step = 1 if self._area.edge else self._step
        self._lights.append(
            np.einsum("c,cyx", LUMINANCE.astype(np.float32), crop[:, ::step, ::step])
        )
        self._colours.append(crop.mean(axis=(1, 2)))
        if not self._area.edge:
            metrics = measure_grey(grey := encoded_grey(crop))
            self._noises.append((metrics.roughness, metrics.rmsc, float(grey.mean())))

    def colour(self) -> Plane:
        return np.asarray(np.mean(self._colours, axis=0))

    def figures(self, latest: bool) -> Figures:
        lights = np.array(self._lights)
        if self._area.edge:  # the mean over time keeps the blur, and loses the noise
            return Figures(mtf50=mtf50(lights.mean(axis=0)))
        noises = [self._noises[-1]] if latest else self._noises
        roughness = [value for value, _, _ in noises if value is not None]
        signal, snr_db = float(lights.mean()), None
        if len(lights) >= FEWEST_FRAMES and signal > 0:
            variance = float(lights.var(axis=0, ddof=1).mean())
            snr_db = 10 * math.log10(signal**2 / variance) if variance else None
        rmsc, mean = (fmean(noise[index] or 0 for noise in noises) for index in (1, 2))
        return Figures(fmean(roughness) if roughness else None, rmsc, mean, snr_db)


class Meter:
    """Follows the last `depth` frames that it was given, back to the denoiser's last reset."""

    def __init__(self, depth: int) -> None:
        self._depth = depth
        self._gauges: dict[Area, tuple[_Gauge, _Gauge]] = {}
        self._last: Frame | None = None

    def add(self, frame: Frame, areas: Sequence[Area]) -> None:
        """Regions off the picture are left out. The same frame again counts only for new ones."""
        last, self._last, matrix = self._last, frame, frame.colour
        _, height, width = frame.denoised.shape
        unbroken = last and last.raw.last.epoch == frame.raw.last.epoch and last.age <= frame.age
        known, self._gauges = self._gauges if unbroken else {}, {}
        for area in (area for area in areas if area.box.fits(width, height)):
            raw, denoised = self._gauges[area] = known.get(area) or (
                _Gauge(area, self._depth),
                _Gauge(area, self._depth),
            )
            if frame is not last or area not in known:
                raw.add(frame.raw.fields, matrix)
                denoised.add(frame.denoised, matrix)

    def results(self, latest: bool = False) -> list[Result]:
        """With `latest`, roughness, RMSC and the mean are of the last frame alone."""
        raw, denoised = (self._figures(side, latest) for side in (0, 1))
        return [Result(area, raw[area], denoised[area]) for area in self._gauges]

    def _figures(self, side: int, latest: bool) -> dict[Area, Figures]:
        figures = {area: pair[side].figures(latest) for area, pair in self._gauges.items()}
        patches = {area: area.patch for area in figures if area.patch}
        if len(patches) >= FEWEST_PATCHES:
            seen = np.array([self._gauges[area][side].colour() for area in patches])
            for area, error in zip(patches, colour_errors(seen, [*patches.values()]), strict=True):
                figures[area] = replace(figures[area], ciede2000=float(error))
        return figures
