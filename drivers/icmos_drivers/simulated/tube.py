"""An image intensifier on a 10-bit sensor, cheap enough to run beside the denoiser."""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from icmos_drivers.calibration import Map
from icmos_drivers.field import Levels
from icmos_drivers.simulated.scene import Image

ELECTRONS_PER_LUX = 500.0  # per pixel and field, for a white surface
SPOT_PX = 1.5  # standard deviation of the spot that one electron lights
FLASHES = 2e-5  # ion-feedback events per pixel and field
READ_NOISE_COUNTS = 1.0
LEVELS = Levels(black=32, white=1023)
GAMMA = 2.2

QUANTILE_BITS = 11


def white_counts(lux: float) -> float:
    """Counts above black for a white surface. Gain makes up for only part of a fall in light."""
    return float(150 * np.sqrt(ELECTRONS_PER_LUX * lux))


class Tube:
    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def expose(
        self,
        scene: Image,
        lux: float,
        exposure: float = 1.0,
        gain: float = 1.0,
        spoil: Callable[[Map, float], Map] | None = None,
    ) -> NDArray[np.uint16]:
        """`exposure` and `gain` are ratios to the usual ones. `spoil` adds lasting defects."""
        electrons = ELECTRONS_PER_LUX * lux
        photon_seed, read_seed = self._rng.integers(2**32, size=2, dtype=np.uint32)
        charge = _draw_charge(scene.ravel(), _charge_quantiles(electrons * exposure), photon_seed)
        flashes = self._rng.integers(scene.size, size=self._rng.poisson(FLASHES * scene.size))
        charge[flashes] += self._rng.uniform(10, 60, len(flashes))
        screen = np.asarray(
            cv2.GaussianBlur(charge.reshape(scene.shape), (9, 9), SPOT_PX), np.float32
        )
        counts = gain * white_counts(lux) / electrons
        if spoil:
            screen, counts = spoil(screen, counts), 1
        return _read_out(screen.ravel(), np.float32(counts), read_seed).reshape(scene.shape)


@lru_cache(maxsize=16)
def _charge_quantiles(electrons: float) -> NDArray[np.float32]:
    """For each of 256 scene values, a stock of charges: counted electrons, each with its own gain.

    Picking from this table is some forty times cheaper than drawing from the two laws per pixel.
    """
    rng = np.random.default_rng(0)
    means = electrons * np.linspace(0, 1, 256)[:, None] ** GAMMA
    charges = rng.standard_gamma(rng.poisson(means, (256, 2**QUANTILE_BITS)))
    # A stock this small misses its mean by a little, which would show as a tint.
    charges *= means / np.maximum(charges.mean(axis=1, keepdims=True), 1e-12)
    return charges.astype(np.float32)


_BLACK, _WHITE = LEVELS.black, LEVELS.white


@njit(cache=True, nogil=True)
def _random_word(index: int, seed: np.uint32) -> np.uint32:
    """Random bits from a counter, so that the loops below carry no state and vectorise."""
    word = np.uint32(np.uint32(index) * np.uint32(0x9E3779B1)) ^ seed
    for _ in range(2):
        word = np.uint32(np.uint32(word ^ (word >> np.uint32(15))) * np.uint32(0x85EBCA6B) + seed)
    return np.uint32(word ^ (word >> np.uint32(16)))


@njit(cache=True, nogil=True)
def _draw_charge(scene: Image, stock: NDArray[np.float32], seed: np.uint32) -> NDArray[np.float32]:
    charge = np.empty(scene.size, np.float32)
    for i in range(scene.size):
        charge[i] = stock[scene[i], _random_word(i, seed) >> np.uint32(32 - QUANTILE_BITS)]
    return charge


@njit(cache=True, nogil=True, fastmath=True)
def _read_out(screen: NDArray[np.float32], gain: np.float32, seed: np.uint32) -> NDArray[np.uint16]:
    counts = np.empty(screen.size, np.uint16)
    for i in range(screen.size):
        word = _random_word(i, seed)
        # The sum of four random bytes is close to normal, with mean 510 and deviation 147.8.
        total = np.int32((word & 255) + (word >> 8 & 255) + (word >> 16 & 255) + (word >> 24))
        noise = np.float32(total - 510) * np.float32(READ_NOISE_COUNTS / 147.8)
        value = screen[i] * gain + noise + np.float32(_BLACK + 0.5)
        counts[i] = np.int32(min(max(value, np.float32(0)), np.float32(_WHITE)))
    return counts
