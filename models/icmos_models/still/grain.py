"""Measures a picture's noise from the picture alone, and makes more of the same kind."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from icmos_models.layout import Plane

BLOCK = 16
BANDS, FEWEST_BLOCKS = 4, 12  # of brightness, since photon noise grows with the light
SPOTS = np.array([0, 0.35, 0.45, 0.55, 0.7, 0.9])  # in pixels, for each pixel of reach
COARSE_GROWTH = 2  # from one reach to the next; beyond it, the nearer reach sees too little
SAMPLE = (160, 160, 1)


@dataclass(frozen=True, slots=True)
class Grain:
    """White noise blurred by a spot, as an intensifier makes it. A plain sensor has no spot."""

    levels: NDArray[np.float64]
    sigmas: NDArray[np.float64]  # at those levels
    spot_px: float

    @classmethod
    def measure(cls, picture: Plane) -> "Grain":
        """`picture` is (height, width, channels)."""
        brightness = _blocks(picture)
        band_of = np.digitize(brightness, np.histogram_bin_edges(brightness.astype(float), BANDS))
        bands = [band_of.clip(1, BANDS) == band + 1 for band in range(BANDS)]
        bands = [band for band in bands if band.sum() >= FEWEST_BLOCKS] or [band_of >= 0]
        floors = {}
        for reach in (1, 2, 4):
            rough = _roughness(picture, reach)
            floors[reach] = np.array([_floor(rough[band]) for band in bands])

        reach = 2 if floors[2].sum() > COARSE_GROWTH * floors[1].sum() else 1
        growth = floors[2 * reach].sum() / floors[reach].sum()
        growths = [_unit_floor(reach * s, 2 * reach) / _unit_floor(reach * s, reach) for s in SPOTS]
        spot_px = reach * float(np.interp(growth, growths, SPOTS))
        levels = np.array([brightness[band].mean() for band in bands], np.float64)
        return cls(levels, floors[reach] / _unit_floor(spot_px, reach), spot_px)

    @property
    def sigma(self) -> float:
        return float(self.sigmas.mean())

    def draw(self, picture: Plane, channels: int, random: np.random.Generator) -> Plane:
        """Fresh noise like that in the grey `picture`."""
        sigma = np.interp(cv2.blur(picture, (BLOCK, BLOCK)), self.levels, self.sigmas)
        noise = _spots((len(picture), picture.shape[1], channels), self.spot_px, random)
        return noise * np.atleast_3d(sigma).astype(np.float32)

    def as_colour(self, grey: Plane, random: np.random.Generator) -> Plane:
        """Three planes whose noise looks independent, and whose mean is exactly `grey`.

        The denoiser takes whatever all three colours share for texture, and would keep the grain.
        """
        noise = self.draw(grey, 3, random)
        colour: Plane = grey + np.float32(np.sqrt(3)) * (noise - noise.mean(axis=2, keepdims=True))
        return colour


def _spots(shape: tuple[int, int, int], spot_px: float, random: np.random.Generator) -> Plane:
    spot = cv2.getGaussianKernel(2 * round(3 * spot_px) + 1, spot_px)
    spot = spot / np.linalg.norm(spot)
    noise = cv2.sepFilter2D(random.standard_normal(shape, np.float32), -1, spot, spot)
    return np.asarray(noise, np.float32).reshape(shape)


def _unit_floor(spot_px: float, reach: int) -> float:
    return _floor(_roughness(_spots(SAMPLE, spot_px, np.random.default_rng(0)), reach))


def _floor(roughness: Plane) -> float:
    """Noise is equally rough in every block, so an uneven low end is discounted as texture."""
    low, middle = np.quantile(roughness, [0.1, 0.4]) + 1e-9
    return float(low * low / middle)


def _roughness(picture: Plane, reach: int) -> Plane:
    """Each block's mean second difference, between pixels that are `reach` apart."""
    taps = np.zeros(2 * reach + 1, np.float32)
    taps[::reach] = 1, -2, 1
    return _blocks(np.abs(cv2.sepFilter2D(picture, -1, taps, taps)))


def _blocks(picture: Plane) -> Plane:
    across, down = (max(1, side // BLOCK) for side in picture.shape[1::-1])
    return np.ravel(cv2.resize(picture, (across, down), interpolation=cv2.INTER_AREA))
