"""How cameras and things move in made-up shots."""

import numpy as np
from numpy.typing import NDArray

from icmos_models.training.noise import log_uniform

Path = NDArray[np.float64]  # (fields, 3): x and y in pixels, and an angle in degrees


def wander(fields: int, speed: float, rng: np.random.Generator) -> Path:
    """A smooth path about zero, whose typical step is `speed`."""
    time = np.arange(fields)[:, None] - fields / 2
    path = time * rng.normal(0, speed * 0.6, 3) * min(1, 24 / fields)
    for _ in range(2):
        rate = log_uniform(rng, 0.05, 0.7)
        path += np.sin(rate * time + rng.uniform(0, 7, 3)) * rng.normal(0, speed * 0.6, 3) / rate
    return np.asarray(path - path.mean(axis=0))


def camera_path(fields: int, fastest: float, rng: np.random.Generator) -> Path:
    speed = log_uniform(rng, fastest / 25, fastest)
    if rng.random() < 0.2:  # an even pan
        return (np.arange(fields)[:, None] - fields / 2) * rng.normal(0, speed * 0.6, 3) * (1, 1, 0)
    path = wander(fields, speed, rng)
    if fastest > 1 and rng.random() < 0.18:  # jolts, which no other field predicts
        path += rng.normal(0, log_uniform(rng, 0.15, 2 * fastest), path.shape)
    return path * (1, 1, 0.05)


def throw(fields: int, speed: float, rng: np.random.Generator) -> Path:
    """A nearly straight flight, head first, that passes zero at a random time."""
    time = np.arange(fields) - rng.uniform(0, fields)
    heading = rng.uniform(0, 2 * np.pi) + time * rng.normal(0, log_uniform(rng, 0.002, 0.08))
    path = np.cumsum(speed * np.stack([np.cos(heading), np.sin(heading)], axis=1), axis=0)
    return np.column_stack([path - path[np.abs(time).argmin()], -np.degrees(heading)])
