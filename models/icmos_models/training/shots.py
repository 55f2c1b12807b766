"""Films clean footage again with a moving camera and moving cut-outs, one picture a field."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from icmos_models.layout import Plane
from icmos_models.training.footage import Footage, Picture
from icmos_models.training.noise import log_uniform

Track = NDArray[np.float64]  # (fields, 3): x and y in pixels, and an angle in degrees


@dataclass(frozen=True, slots=True)
class CutOut:
    rgba: Picture
    track: Track


def film(
    footage: Footage, fields: int, size: tuple[int, int], calm: bool, rng: np.random.Generator
) -> Iterator[Plane]:
    """Yield (height, width, 3) linear pictures of one shot. A `calm` one suits long averaging."""
    real_motion = bool(footage.clips) and rng.random() < (0.25 if calm else 0.65)
    if real_motion:
        step = rng.choice([1, 2, 3], p=[0.75, 0.18, 0.07])
        backdrops = play(footage.clips[rng.integers(len(footage.clips))], fields, step, rng)
    else:
        backdrops = [chart(rng) if rng.random() < 0.12 else _pick_still(footage, rng)] * fields
    tripod = rng.random() < (0.75 if calm else 0.45 if real_motion else 0.25)
    camera = np.zeros((fields, 3)) if tripod else camera_track(fields, 0.7 if calm else 7, rng)
    cut_outs = [
        _cut_out(footage, fields, size, rng)
        for _ in range(rng.integers(1, 7) if rng.random() < (0.3 if real_motion else 0.75) else 0)
    ]

    height, width = size
    source = np.array(backdrops[0].shape[1::-1])
    zoom = max(
        1.0 if rng.random() < 0.65 else log_uniform(rng, 0.8, 2.2), *((width, height) / source)
    )
    centre = (
        source / 2 + rng.uniform(-0.5, 0.5, 2) * (source - np.array((width, height)) / zoom)
    ).round()
    grade = _grade(rng)
    for index, backdrop in enumerate(backdrops):
        x, y, angle = camera[index]
        view = _placement(centre, (width / 2 + x, height / 2 + y), angle, zoom)
        picture = cv2.warpAffine(
            backdrop, view, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
        )
        for cut_out in cut_outs:
            _paste(np.asarray(picture), cut_out.rgba, cut_out.track[index] + (x, y, 0))
        yield np.asarray(cv2.LUT(cv2.transform(picture, grade.mix), grade.to_linear), np.float32)


def play(
    clip: list[Picture], fields: int, step: int | np.integer, rng: np.random.Generator
) -> list[Picture]:
    """Give each field its own video frame, `step` apart: 1, 2 and 3 are the paper's severities."""
    there_and_back = clip + clip[-2:0:-1]
    start = rng.integers(len(there_and_back))
    return [there_and_back[(start + step * i) % len(there_and_back)] for i in range(fields)]


def _pick_still(footage: Footage, rng: np.random.Generator) -> Picture:
    return footage.stills[rng.integers(len(footage.stills))]


def chart(rng: np.random.Generator) -> Picture:
    """Flat patches with hard edges, which photographs lack and lab scenes are full of."""
    chart = np.full((1024, 1024, 3), rng.uniform(0, 1) ** 2 * 200, np.uint8)
    for _ in range(int(log_uniform(rng, 4, 80))):
        sides = (log_uniform(rng, 6, 400), log_uniform(rng, 30, 400))
        box = (tuple(rng.uniform(0, 1024, 2)), sides, rng.choice([0, 90, rng.uniform(0, 180)]))
        corners = cv2.boxPoints(box).astype(np.int32)
        cv2.fillConvexPoly(chart, corners, rng.uniform(0, 255, 3).tolist(), cv2.LINE_AA)
    sharp = cv2.resize(chart, (512, 512), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.GaussianBlur(sharp, (0, 0), log_uniform(rng, 0.2, 4)), np.uint8)


def wander(fields: int, speed: float, rng: np.random.Generator) -> Track:
    """A smooth path about zero, whose typical step is `speed`."""
    time = np.arange(fields)[:, None] - fields / 2
    track = time * rng.normal(0, speed * 0.6, 3) * min(1, 24 / fields)
    for _ in range(2):
        rate = log_uniform(rng, 0.05, 0.7)
        track += np.sin(rate * time + rng.uniform(0, 7, 3)) * rng.normal(0, speed * 0.6, 3) / rate
    return np.asarray(track - track.mean(axis=0))


def camera_track(fields: int, fastest: float, rng: np.random.Generator) -> Track:
    track = wander(fields, log_uniform(rng, fastest / 25, fastest), rng)
    if fastest > 1 and rng.random() < 0.18:  # jolts, which no other field predicts
        track += rng.normal(0, log_uniform(rng, 0.3, 12), track.shape)
    return track * (1, 1, 0.05)


def _cut_out(
    footage: Footage, fields: int, size: tuple[int, int], rng: np.random.Generator
) -> CutOut:
    side = int(log_uniform(rng, 14, 220))
    still = _pick_still(footage, rng)
    top, left = (rng.integers(max(1, length - side)) for length in still.shape[:2])
    texture = cv2.resize(still[top : top + side, left : left + side], (side, side))
    if rng.random() < 0.4:  # strong plain colours are where flow between colours fails
        paint = rng.uniform(0, 1)
        texture = (texture * (1 - paint) + rng.beta(0.6, 0.6, 3) * 255 * paint).astype(np.uint8)
    corners = rng.integers(4, 24)
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    radii = rng.uniform(rng.uniform(0.2, 1), 1, corners) * (side / 2 - 3)
    outline = np.stack([np.cos(angles) * radii * rng.uniform(0.3, 1), np.sin(angles) * radii], 1)
    alpha = np.zeros((side, side), np.uint8)
    cv2.fillPoly(alpha, [(outline + side / 2).astype(np.int32)], 255, cv2.LINE_AA)
    rgba = cv2.GaussianBlur(np.dstack([texture, alpha]), (0, 0), log_uniform(rng, 0.3, 1.5))
    start = (rng.uniform(0, size[1]), rng.uniform(0, size[0]), rng.uniform(0, 360))
    track = wander(fields, log_uniform(rng, 0.4, 11), rng) * (1, 1, 0.4) + start
    return CutOut(np.asarray(rgba, np.uint8), track)


def _placement(
    pivot: NDArray[np.float64], target: tuple[float, float], angle: float, zoom: float
) -> NDArray[np.float64]:
    """The affine map that turns and zooms about `pivot`, and puts it on `target`."""
    matrix = np.asarray(cv2.getRotationMatrix2D(tuple(pivot), angle, zoom), np.float64)
    matrix[:, 2] += target - pivot
    return matrix


def _paste(picture: Picture, rgba: Picture, pose: NDArray[np.float64]) -> None:
    x, y, angle = pose
    radius = len(rgba) / 2
    top, left = max(0, int(y - radius)), max(0, int(x - radius))
    area = picture[top : max(0, int(y + radius)), left : max(0, int(x + radius))]
    if area.size:
        matrix = _placement(np.full(2, radius), (x - left, y - top), angle, 1)
        layer = cv2.warpAffine(rgba, matrix, area.shape[1::-1])
        alpha = layer[..., 3].astype(np.float32) / 255
        area[:] = cv2.blendLinear(np.ascontiguousarray(layer[..., :3]), area, alpha, 1 - alpha)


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
