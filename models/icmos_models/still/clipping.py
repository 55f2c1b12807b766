"""Takes back the haze that clipped noise leaves: it greys the blacks and dims the whites."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from icmos_models.layout import Plane

BINS = 12
FEWEST_PER_BIN = 64
MOST_SAMPLES = 500_000
LEAST_CLIPPED = 0.01  # of all pixels; less leaves no haze to see
WORST_FIT = 0.1
LEVELS = np.linspace(0, 1, 256)
SIGMAS = [0.02 * 1.06**step for step in range(60)]  # up to 0.6


def unclipped(clean: Plane, noisy: Plane) -> Plane:
    """Correct `clean` only if one Gaussian explains how often `noisy` is clipped at every level.

    Photon noise and burnt-out lamps are clipped too, but not in that pattern.
    """
    if noisy.size < BINS * FEWEST_PER_BIN or np.mean((noisy == 0) | (noisy == 1)) < LEAST_CLIPPED:
        return clean
    step = 3 * (noisy.size // (3 * MOST_SAMPLES)) + 1  # it must visit all three colours
    # Sorted by its neighbours, so that a pixel's own noise does not choose its bin.
    order = np.argsort(np.ravel(cv2.blur(clean, (5, 5)))[::step])
    ours, seen = (np.array_split(x.ravel()[::step][order], BINS) for x in (clean, noisy))
    our_means, seen_means = (np.array([part.mean() for part in x]) for x in (ours, seen))
    clipped = np.array([[np.mean(part == end) for part in seen] for end in (0, 1)])

    def misfit(sigma: float) -> float:
        levels = np.interp(seen_means, _clipped_mean(sigma), LEVELS)
        expected = _normal_cdf(np.array([-levels, levels - 1]) / sigma)
        return float(np.linalg.norm(expected - clipped) / (np.linalg.norm(clipped) + 1e-9))

    error, sigma = min((misfit(sigma), sigma) for sigma in SIGMAS)
    if error > WORST_FIT:
        return clean
    # A denoiser may have made some of this correction itself.
    as_seen = LEVELS + np.interp(LEVELS, our_means, seen_means - our_means)
    curve = np.interp(as_seen, _clipped_mean(sigma), LEVELS)
    return np.stack([np.interp(row, LEVELS, curve).astype(np.float32) for row in clean])


def _normal_cdf(z: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.vectorize(math.erfc)(-z / math.sqrt(2)) / 2)  # scipy is slow to load


def _clipped_mean(sigma: float) -> NDArray[np.float64]:
    """The mean of each of `LEVELS`, with noise added and then clipped to between 0 and 1."""
    z = np.array([LEVELS, LEVELS - 1]) / sigma
    above_black, above_white = sigma * (
        z * _normal_cdf(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
    )
    return np.asarray(above_black - above_white)
