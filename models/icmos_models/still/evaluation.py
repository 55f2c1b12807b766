"""Scores the presets and the paper's baselines on clean pictures with added noise."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from icmos_models.denoiser import Denoiser
from icmos_models.layout import Plane
from icmos_models.still.enhancer import clean_pair
from icmos_models.still.grain import Grain
from icmos_models.still.presets import PRESETS, Pair, Prior, with_contrast
from icmos_models.still.scale import Picture, Scale

WITHOUT_TORCH = ("noisy", "nl-means", "default")
METHODS = (
    *("noisy", "nl-means"),
    *("dip", "dip-enhanced", "clahe-dip", "dipif"),  # Table 2
    *("dip-if", "dip-if1-pr", "dip-if2-pr"),  # the ablation
    *("paper", "fast", "default"),
)
NL_MEANS_STRENGTHS = (0.3, 0.45, 0.6, 0.9)  # times sigma; the truth picks the best

Distance = Callable[[Plane, Sequence[Plane]], list[float]]


@dataclass(frozen=True, slots=True)
class Score:
    method: str
    sigma: float
    lpips: float | None
    psnr: float
    ssim: float
    seconds: float  # of processor time


def add_noise(truth: NDArray[np.uint8], sigma: float, seed: int) -> NDArray[np.uint8]:
    noise = np.random.default_rng(seed).normal(0, sigma, truth.shape)
    return np.asarray((truth + noise).round().clip(0, 255), np.uint8)


def ssim(truth: Picture, picture: Picture) -> float:
    return float(structural_similarity(*np.atleast_3d(truth, picture), channel_axis=2))


class Trial:
    """One noisy picture. Methods that can share a fit do, and each is charged its whole time."""

    def __init__(
        self, truth: NDArray[np.uint8], sigma: float, denoiser: Denoiser, seed: int
    ) -> None:
        self._truth, self._sigma, self._denoiser, self._seed = truth, sigma, denoiser, seed
        self._noisy = add_noise(truth, sigma, seed)
        self._scale = Scale(self._noisy)
        self._grain = Grain.measure(self._scale.stored)
        self._fits: dict[tuple[Prior, bool], tuple[Pair, float]] = {}
        self._unspent_s = 0.0  # what the method now running owes for shared work

    def score(self, method: str, distance: Distance | None) -> Score:
        self._unspent_s, started = 0, time.process_time()
        result = self._run(method)
        seconds = time.process_time() - started + self._unspent_s
        truth, ours = (
            np.asarray(np.atleast_3d(x / 255), np.float32) for x in (self._truth, result)
        )
        return Score(
            method,
            self._sigma,
            distance(truth, [ours])[0] if distance else None,
            float(peak_signal_noise_ratio(self._truth, result)),
            ssim(self._truth, result),
            seconds,
        )

    def _run(self, method: str) -> Picture:
        match method:
            case "noisy":
                return self._noisy
            case "nl-means":
                return self._nl_means()
            case "dip-enhanced":
                picture = self._fit("single", enhanced=True).plain
            case "clahe-dip":
                picture = with_contrast(self._fit("single").plain)
            case "dipif":
                plain, twin = (self._fit("single", enhanced).plain for enhanced in (False, True))
                picture = PRESETS["dip-if"].finish(Pair(plain, twin - plain), 0)
            case _:
                preset = PRESETS[method]
                picture = preset.finish(self._fit(preset.prior), self._grain.sigma)
        return self._scale.restored(picture)

    def _fit(self, prior: Prior, enhanced: bool = False) -> Pair:
        if (prior, enhanced) in self._fits:
            pair, seconds = self._fits[prior, enhanced]
            self._unspent_s += seconds
            return pair
        started, scale = time.process_time(), self._scale
        if enhanced:
            scale = Scale(scale.restored(with_contrast(scale.stored)))
        pair = clean_pair(scale, self._grain, prior, self._denoiser, self._seed, lambda *_: None)
        self._fits[prior, enhanced] = pair, time.process_time() - started
        return pair

    def _nl_means(self) -> Picture:
        def run(strength: float) -> Picture:
            if self._noisy.ndim == 2:
                return np.asarray(cv2.fastNlMeansDenoising(self._noisy, None, strength))
            bgr = np.ascontiguousarray(self._noisy[..., ::-1])
            return cv2.fastNlMeansDenoisingColored(bgr, None, strength, strength)[..., ::-1]

        started = time.process_time()
        results = [run(strength * self._sigma) for strength in NL_MEANS_STRENGTHS]
        once = (time.process_time() - started) / len(results)
        best = max(results, key=partial(ssim, self._truth))
        self._unspent_s = once - (time.process_time() - started)  # the search is not charged
        return best


def mean_score(scores: Sequence[Score]) -> Score:
    columns = ("psnr", "ssim", "seconds", *(() if scores[0].lpips is None else ("lpips",)))
    means = {name: float(np.mean([getattr(s, name) for s in scores])) for name in columns}
    return replace(scores[0], **means)  # type: ignore[arg-type]
