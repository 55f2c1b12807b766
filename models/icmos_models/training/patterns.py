"""Draws what photographs lack and operators look for: flat patches, gratings and text."""

import string

import cv2
import numpy as np

from icmos_models.training.footage import Picture
from icmos_models.training.noise import log_uniform


def paint(rng: np.random.Generator) -> list[float]:
    """A display-encoded colour: often grey, and often saturated."""
    colour = rng.beta(0.5, 0.5, 3) if rng.random() < 0.7 else np.full(3, rng.beta(0.7, 0.5))
    return [float(value) for value in 255 * colour]


def chart(rng: np.random.Generator) -> Picture:
    """Flat patches with hard edges, which lab scenes are full of."""
    chart = np.full((1024, 1024, 3), rng.uniform(0, 1) ** 2 * 200, np.uint8)
    for _ in range(int(log_uniform(rng, 4, 80))):
        sides = (log_uniform(rng, 6, 400), log_uniform(rng, 30, 400))
        box = (tuple(rng.uniform(0, 1024, 2)), sides, rng.choice([0, 90, rng.uniform(0, 180)]))
        corners = cv2.boxPoints(box).astype(np.int32)
        cv2.fillConvexPoly(chart, corners, rng.uniform(0, 255, 3).tolist(), cv2.LINE_AA)
    sharp = cv2.resize(chart, (512, 512), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.GaussianBlur(sharp, (0, 0), log_uniform(rng, 0.2, 4)), np.uint8)


def grating(side: int, rng: np.random.Generator) -> Picture:
    """Bars, wires or a mesh, down to the finest that pixels can hold."""
    period = log_uniform(rng, 2, 7 if rng.random() < 0.6 else 30)
    angle = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)])
    y, x = np.mgrid[:side, :side] * (2 * np.pi / period) + rng.uniform(0, 7)
    wave = np.cos(x * np.cos(angle) + y * np.sin(angle))
    if rng.random() < 0.2:
        wave = np.maximum(wave, np.cos(y * np.cos(angle) - x * np.sin(angle)))
    if rng.random() < 0.5:
        wave = (period / 3 * (wave - rng.uniform(-0.3, 0.7))).clip(-1, 1)
    ground, bars = _two_colours(rng)
    return np.asarray(ground + (wave[..., None] + 1) / 2 * (bars - ground), np.uint8)


def text(side: int, rng: np.random.Generator) -> Picture:
    ground, ink = _two_colours(rng)
    page = np.full((2 * side, 2 * side, 3), ground, np.uint8)
    height, font = int(log_uniform(rng, 10, 70)), int(rng.integers(5))
    weight = int(rng.integers(1, 2 + height // 10))
    for line in range(height, 2 * side + height, height * 3 // 2):
        words = "".join(rng.choice(list(string.ascii_letters + string.digits + " " * 9), 60))
        cv2.putText(page, words, (0, line), font, height / 24, ink.tolist(), weight, cv2.LINE_AA)
    return np.asarray(cv2.resize(page, (side, side), interpolation=cv2.INTER_AREA), np.uint8)


def _two_colours(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    first, second = rng.uniform(0, 255, (2, 1 if rng.random() < 0.55 else 3)) * np.ones(3)
    if rng.random() < 0.5:
        first, second = first * 0.4, 255 - second * 0.4
    middle, contrast = (first + second) / 2, min(1, log_uniform(rng, 0.15, 2)) * rng.choice([-1, 1])
    return middle + contrast * (first - middle), middle + contrast * (second - middle)
