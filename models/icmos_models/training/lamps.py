"""Lamps for made-up shots: steady, blinking, moving, paired and in rows, and brief flashes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from icmos_models.layout import Plane
from icmos_models.training.noise import log_uniform
from icmos_models.training.paths import Path, throw, wander


@dataclass(frozen=True, slots=True)
class Lamp:
    path: Path
    # (cycles, 3): each colour as its own field saw it. The truth then shows whatever the fields
    # did, even a flash that was over by green's instant.
    light: Plane
    radius: float
    edge: float  # pixels over which it fades

    def shine(self, picture: Plane, moment: int, camera: Path) -> None:
        """Add it to a (height, width, 3) linear picture."""
        light, reach = self.light[moment // 3], self.radius + self.edge
        x, y = self.path[moment, :2] + camera[moment, :2]
        top, left = max(0, int(y - reach)), max(0, int(x - reach))
        area = picture[top : max(0, int(y + reach + 2)), left : max(0, int(x + reach + 2))]
        if area.size and light.any():
            rows, columns = np.ogrid[top : top + area.shape[0], left : left + area.shape[1]]
            disc = ((self.radius - np.hypot(columns - x, rows - y)) / self.edge + 0.5).clip(0, 1)
            area += disc[..., None].astype(np.float32) * light


def lamps(fields: int, size: tuple[int, int], scale: float, rng: np.random.Generator) -> list[Lamp]:
    """`scale` is the picture's pixels for each of the sensor's."""
    made, cycles = [], -(-fields // 3)
    brightest = log_uniform(rng, 0.4, 1.5 if rng.random() < 0.8 else 8)
    for _ in range(int(log_uniform(rng, 3, 24))):
        path = _standing(fields, size, rng)
        kind, radius = rng.random(), scale * log_uniform(rng, 1.3, 11)
        if kind < 0.15:
            path += wander(fields, scale * log_uniform(rng, 0.3, 8), rng)
        elif kind < 0.22:
            path += throw(fields, scale * log_uniform(rng, 4, 50), rng)
        on = _blinking(3 * cycles, rng) if rng.random() < 0.4 else np.ones(3 * cycles)
        apart = scale * log_uniform(rng, 10, 70) * np.exp(2j * np.pi * rng.random())
        for index in range(rng.choice([1, 2, 3, 6], p=[0.45, 0.4, 0.1, 0.05])):
            on = 1 - on if 0 < on.mean() < 1 and rng.random() < 0.4 else on
            light = on.reshape(-1, 3) * _colour(rng) * brightest * log_uniform(rng, 0.4, 1)
            place = path + index * np.array([apart.real, apart.imag, 0])
            size_now, edge = radius * rng.uniform(0.8, 1.25), max(1, radius * rng.uniform(-1, 1.5))
            made.append(Lamp(place, light.astype(np.float32), size_now, edge))
    return made


def flashes(
    moments: Sequence[int], size: tuple[int, int], scale: float, rng: np.random.Generator
) -> list[Lamp]:
    """They must be about as common as fast things, or they are erased as those things' fringes."""
    made, fields = [], moments[-1] + 1
    for _ in range(rng.poisson(len(moments) * rng.random())):
        on = np.zeros(3 * -(-fields // 3))
        on[rng.choice(moments) :][: rng.choice([1, 1, 2, 3, 6])] = log_uniform(rng, 0.4, 2)
        path = _standing(fields, size, rng)
        radius, light = scale * log_uniform(rng, 3, 36), on.reshape(-1, 3) * _colour(rng)
        made.append(
            Lamp(path, light.astype(np.float32), radius, max(1, radius * rng.uniform(-1, 1)))
        )
    return made


def _standing(fields: int, size: tuple[int, int], rng: np.random.Generator) -> Path:
    return np.tile(rng.uniform(0, (size[1], size[0], 0)), (fields, 1))


def _colour(rng: np.random.Generator) -> np.ndarray:
    kind = rng.random()
    colour = rng.uniform(0, 0.12, 3) if kind < 0.6 else rng.uniform(0.8 * (kind > 0.85), 1, 3)
    colour[rng.integers(3)] = 1
    return colour


def _blinking(fields: int, rng: np.random.Generator) -> np.ndarray:
    phase = np.arange(fields) / log_uniform(rng, 5, 50) + rng.random()
    return np.asarray(phase % 1 < rng.uniform(0.15, 0.7), float)
