"""Measures of a linear (3, height, width) frame against its truth, after the display gamma."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from icmos_models.layout import GAMMA, Plane


@dataclass(frozen=True, slots=True)
class Scores:
    psnr: float
    ssim: float
    colour_kept: float  # the frame's chroma projected on the truth's: 1 is right, less is pale
    flicker: float  # root mean square of the error's change from frame to frame, of 255


def shown(linear: Plane) -> Plane:
    return np.asarray(linear.clip(0, 1) ** (1 / GAMMA), np.float32)


def psnr(frame: Plane, truth: Plane) -> float:
    return float(-10 * np.log10(np.mean((shown(frame) - shown(truth)) ** 2) + 1e-12))


def score(frames: Sequence[Plane], truths: Sequence[Plane]) -> Scores:
    """Of at least two frames in a row."""
    from skimage.metrics import structural_similarity

    seen, wanted = shown(np.stack(frames)), shown(np.stack(truths))
    chroma, true_chroma = (x - x.mean(axis=1, keepdims=True) for x in (seen, wanted))
    colourfulness = float(np.mean(true_chroma**2))
    return Scores(
        fmean(map(psnr, frames, truths)),
        fmean(
            structural_similarity(a, b, data_range=1, channel_axis=0)
            for a, b in zip(seen, wanted, strict=True)
        ),
        float(np.mean(chroma * true_chroma)) / colourfulness if colourfulness > 1e-8 else np.nan,
        255 * float(np.sqrt(np.mean(np.diff(seen - wanted, axis=0) ** 2))),
    )
