"""Films clean footage again with a moving camera, cut-outs and lamps, one picture a field."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from icmos_models.layout import Plane
from icmos_models.training.cut_outs import CutOut, Maker, placement
from icmos_models.training.footage import Footage, Picture
from icmos_models.training.lamps import flashes, lamps
from icmos_models.training.noise import log_uniform
from icmos_models.training.paths import camera_path
from icmos_models.training.patterns import chart


def film(
    footage: Footage,
    moments: Sequence[int],
    size: tuple[int, int],
    scale: float,
    calm: bool,
    rng: np.random.Generator,
) -> Iterator[Plane]:
    """Yield a (height, width, 3) linear picture of one shot for each field number in `moments`.

    `scale` is its pixels for each of the sensor's. A `calm` shot suits long averaging.
    """
    fields = moments[-1] + 1
    real_motion = bool(footage.clips) and rng.random() < (0.25 if calm else 0.62)
    if real_motion:
        step = rng.choice([1, 2, 3], p=[0.7, 0.22, 0.08])
        backdrops = play(footage.clips[rng.integers(len(footage.clips))], fields, step, rng)
    elif rng.random() < 0.12:
        backdrops = [chart(rng)] * fields
    else:
        backdrops = [footage.stills[rng.integers(len(footage.stills))]] * fields
    tripod = rng.random() < (0.75 if calm else 0.55 if real_motion else 0.35)
    fastest = scale * (1 if calm else 11)
    camera = np.zeros((fields, 3)) if tripod else camera_path(fields, fastest, rng)
    cut_outs = _cut_outs(Maker(footage.stills, fields, size, scale, rng), real_motion)
    lit = lamps(fields, size, scale, rng) if rng.random() < (0.15 if real_motion else 0.45) else []

    height, width = size
    source = np.array(backdrops[0].shape[1::-1])
    # Footage is kept at about half the sensor's size, and cameras' own video is softer than it.
    zoom = 1.0 if rng.random() < 0.45 else log_uniform(rng, 0.75 + scale / 5, 1 + scale)
    zoom = max(zoom, *((width, height) / source))
    centre = (
        source / 2 + rng.uniform(-0.5, 0.5, 2) * (source - np.array((width, height)) / zoom)
    ).round()
    grade = _grade(rng)
    night = np.float32(log_uniform(rng, 0.03, 0.5) if lit and rng.random() < 0.7 else 1)
    haze = np.float32(rng.uniform(0, 0.03) if night < 1 and rng.random() < 0.5 else 0)
    to_linear = grade.to_linear * night + haze
    if rng.random() < (0.6 if lit else 0.12) and not calm:
        lit += flashes(moments, size, scale, rng)
    for moment in moments:
        x, y, angle = camera[moment]
        view = placement(centre, (width / 2 + x, height / 2 + y), angle, zoom)
        picture = cv2.warpAffine(
            backdrops[moment], view, size[::-1], None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT
        )
        for cut_out in cut_outs:
            cut_out.paste(np.asarray(picture), moment, camera)
        linear = np.asarray(cv2.LUT(cv2.transform(picture, grade.mix), to_linear), np.float32)
        for lamp in lit:
            lamp.shine(linear, moment, camera)
        yield linear


def _cut_outs(maker: Maker, real_motion: bool) -> list[CutOut]:
    kinds = (  # how to make one, its chance over a photograph and over a video, and how many
        (maker.sign, 0.45, 0.12, 6),
        (maker.drifting, 0.55, 0.22, 6),
        (maker.fast, 0.4, 0.15, 2 + maker.fields // 3),
    )
    return [
        make()
        for make, *chances, most in kinds
        if maker.rng.random() < chances[real_motion]
        for _ in range(maker.rng.integers(most) + 1)
    ]


def play(
    clip: list[Picture], fields: int, step: int | np.integer, rng: np.random.Generator
) -> list[Picture]:
    """Give each field its own video frame, `step` apart: 1, 2 and 3 are the paper's severities."""
    there_and_back = clip + clip[-2:0:-1]
    start = rng.integers(len(there_and_back))
    return [there_and_back[(start + step * i) % len(there_and_back)] for i in range(fields)]


@dataclass(frozen=True, slots=True)
class Grade:
    mix: NDArray[np.float64]  # (3, 3), on encoded values
    to_linear: Plane  # (256, 1, 3) look-up table


def _grade(rng: np.random.Generator) -> Grade:
    """Vary colour, contrast and exposure, so that a few clips stand for many scenes."""
    saturation = 0.0 if rng.random() < 0.06 else rng.uniform(0.85, 1.6)
    mix = saturation * np.eye(3) + (1 - saturation) / 3
    if rng.random() < 0.3:
        mix = rng.permutation(mix)
    contrast = rng.uniform(0.85, 1.25) if rng.random() < 0.9 else rng.uniform(1.3, 3)
    linear = np.linspace(0, 1, 256) ** (2.2 * contrast)
    if rng.random() < 0.06:  # lamps, once a dim scene has been lifted
        linear += rng.uniform(1, 6) * linear**12
    exposure = rng.uniform(0.65, 1.1) if rng.random() < 0.88 else log_uniform(rng, 0.08, 0.65)
    tint = np.exp(rng.normal(0, 0.1 if rng.random() < 0.9 else 0.7, 3) * (saturation > 0))
    table = linear[:, None, None] * exposure * tint / tint.max()
    return Grade(mix, table.astype(np.float32))
