"""Fits the intensifier's noise model to recordings of a still scene and of the dark."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from icmos_models.errors import ModelError
from icmos_models.layout import Plane
from icmos_models.training.noise import Sensor

BLOCK = 16  # pixels a side; the noise is measured in each, against its brightness
WIDEST_SPOT_PX = 6.0
FLASH_ELECTRONS = 12  # more than one electron's gain reaches, bar one in 100,000
LAGS = 9


@dataclass(frozen=True, slots=True)
class Noise:
    """A still recording, parted into the scene and what each frame adds to it."""

    scene: Plane  # (height, width)
    residuals: Plane  # (frames, height, width)

    @classmethod
    def of(cls, frames: Plane) -> "Noise":
        """The light may flicker or fade from frame to frame; that is not the tube's noise."""
        if len(frames) < 3 or min(frames.shape[1:]) < 2 * BLOCK:
            raise ModelError(f"A fit needs 3 frames of each colour, and {2 * BLOCK} pixels a side.")
        scene = frames.mean(axis=0)
        blocks = np.stack([_blocks(frame) for frame in frames])
        slopes, offsets = np.linalg.lstsq(
            np.stack([blocks.mean(axis=0), np.ones(blocks.shape[1])], axis=1), blocks.T
        )[0][..., None, None].astype(np.float32)
        correction = np.float32((len(frames) / (len(frames) - 1)) ** 0.5)
        return cls(scene, (frames - slopes * scene - offsets) * correction)

    def covariance(self, lag: int) -> Plane:
        """For each pixel, with the pixels `lag` to the right of it and below it."""
        places = (np.arange(length) + lag for length in self.scene.shape)
        partners = (np.where(at < len(at), at, at - 2 * lag) for at in places)  # back, at the edge
        shifted = (self.residuals.take(at, axis) for axis, at in enumerate(partners, 1))
        return np.asarray(sum((self.residuals * other).mean(axis=0) for other in shifted) / 2)

    def autocorrelation(self) -> NDArray[np.float64]:
        covariances = np.array([self.covariance(lag).mean() for lag in range(LAGS)], np.float64)
        return np.asarray(covariances / covariances[0])


def fit_tube(still: Plane, dark: Plane | None = None) -> Sensor:
    """Both are (frames, height, width), in linear light. With no `dark`, black must be 0."""
    noise = Noise.of(still)
    black = 0.0 if dark is None else float(np.median(dark))
    light = _blocks(noise.scene) - black
    variance, neighbours = (_blocks(noise.covariance(lag)) for lag in (0, 1))
    if not variance.any():
        raise ModelError("The frames are all alike, so there is no noise to fit.")
    if dark is None:  # where the line of variance against light meets black
        weights = 1 / np.maximum(variance, np.median(variance) / 10)
        read = float(
            np.sqrt(np.clip(np.polyfit(light, variance, 1, w=weights)[1], 0, variance.min()))
        )
    else:  # a median is blind to the odd event
        read = float(1.4826 * np.median(np.abs(np.diff(dark, axis=0))) / 2**0.5)
    lit = light >= np.median(light)
    shot = variance[lit].sum() - read**2 * lit.sum()
    if shot <= 0 or light[lit].sum() <= 0:
        raise ModelError("The still recording is no noisier than the dark; it needs more light.")
    alike = np.clip(neighbours[lit].sum() / shot, 0, _spot_statistics(WIDEST_SPOT_PX)[1])
    spot_px = float(brentq(lambda s: _spot_statistics(s)[1] - alike, 0.01, WIDEST_SPOT_PX))
    energy = _spot_statistics(spot_px)[0]
    # A gain that is exponential doubles the variance of the count.
    electrons = float(2 * energy * light[lit].sum() / shot)
    flashes = 0.0 if dark is None else _flash_rate(dark, 2 * energy / electrons, read)
    return Sensor(read, electrons=electrons, spot_px=spot_px, flashes=flashes, pedestal=black)


def simulate(sensor: Sensor, still: Plane) -> Plane:
    """The recording that `sensor` would make of the same scene."""
    rng, scene = np.random.default_rng(0), (still.mean(axis=0) - sensor.pedestal).clip(0)
    return np.stack([sensor.expose(scene, rng) for _ in still]).astype(np.float32)


def _blocks(plane: Plane) -> Plane:
    rows, columns = (side // BLOCK for side in plane.shape)
    whole = plane[: rows * BLOCK, : columns * BLOCK]
    return np.asarray(whole.reshape(rows, BLOCK, columns, BLOCK).mean(axis=(1, 3)).ravel())


def _spot_statistics(spot_px: float) -> tuple[float, float]:
    """The sum of a spot's squares, and the correlation that it gives neighbouring pixels."""
    profile = cv2.getGaussianKernel(61, spot_px).ravel()
    power = float(profile @ profile)
    return power**2, float(profile[1:] @ profile[:-1]) / power


def _flash_rate(dark: Plane, electron_peak: float, read: float) -> float:
    bright = dark - np.median(dark, axis=0) > max(FLASH_ELECTRONS * electron_peak, 6 * read)
    events = sum(cv2.connectedComponents(frame.astype(np.uint8))[0] - 1 for frame in bright)
    return float(events / dark.size)
