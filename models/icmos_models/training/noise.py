"""Noise for training: the paper's Poisson-Gaussian model, and an image intensifier."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import cv2
import numpy as np

from icmos_models.layout import Plane


@dataclass(frozen=True, slots=True)
class Sensor:
    """One camera's noise, in units where white is 1."""

    read: float = 0.0  # standard deviation
    shot: float = 0.0  # Gaussian variance per unit of signal, as in the paper
    electrons: float | None = None  # photoelectrons per pixel at white, if there is a tube
    gain_shape: float = 1.0  # of the gamma law for one electron's gain; 1 is exponential
    spot_px: float = 0.0  # standard deviation of the spot that one electron lights
    halo: float = 0.0  # share of that light that is scattered over `halo_px` instead
    halo_px: float = 3.0
    flashes: float = 0.0  # ion-feedback events per pixel
    banding: float = 0.0  # read noise shared by a row
    pedestal: float = 0.0  # black level that nobody subtracted
    lowest: float = -np.inf
    highest: float = np.inf

    def binned(self) -> "Sensor":
        """About the same camera, with its pixels binned 2x2."""
        return replace(
            self,
            read=self.read / 2,
            shot=self.shot / 4,
            electrons=self.electrons and 4 * self.electrons,
            spot_px=np.hypot(self.spot_px, 0.5) / 2 if self.spot_px else 0.0,
            halo_px=self.halo_px / 2,
            flashes=4 * self.flashes,
            banding=self.banding / 2**0.5,
        )

    def truth(self, scene: Plane) -> Plane:
        """What a perfect denoiser would give."""
        return (self._blur(scene) + self.pedestal).clip(max=self.highest)

    def expose(self, scene: Plane, rng: np.random.Generator) -> Plane:
        """Photograph one (height, width) plane of linear light."""
        signal = scene
        if self.electrons is not None:
            counts = rng.poisson(scene * self.electrons)
            charge = (
                rng.standard_gamma(counts * self.gain_shape, dtype=np.float32) / self.gain_shape
            )
            spots = rng.integers(scene.size, size=rng.poisson(self.flashes * scene.size))
            charge.flat[spots] += rng.uniform(8, 70, len(spots))
            signal = self._blur(charge / self.electrons)
        spread: Plane = np.sqrt(self.shot * scene + self.read**2)
        signal = signal + spread * rng.standard_normal(scene.shape, dtype=np.float32)
        signal += self.pedestal + self.banding * rng.standard_normal((len(scene), 1), np.float32)
        return signal.clip(self.lowest, self.highest)

    def _blur(self, image: Plane) -> Plane:
        if self.spot_px:
            image = np.asarray(cv2.GaussianBlur(image, (0, 0), self.spot_px), np.float32)
        if self.halo:
            image = image + self.halo * (cv2.GaussianBlur(image, (0, 0), self.halo_px) - image)
        return image


class Take(NamedTuple):
    """The pictures are (cycles, 3, height, width), in linear light."""

    fields: Plane
    clean: Plane  # the fields without their noise
    truth: Plane  # the scene at green's instant
    elapsed: tuple[int, ...]  # the camera's cycles from the one before to each of these


def expose(pictures: list[Plane], sensor: Sensor, rng: np.random.Generator) -> Take:
    """Each (height, width, 3) picture gives one field."""
    planes = [np.ascontiguousarray(picture[..., i % 3]) for i, picture in enumerate(pictures)]
    truth = np.stack([sensor.truth(picture).transpose(2, 0, 1) for picture in pictures[1::3]])
    fields, clean = (
        np.stack(list(map(photograph, planes)), dtype=np.float32).reshape(truth.shape)
        for photograph in (partial(sensor.expose, rng=rng), sensor.truth)
    )
    return Take(fields, clean, np.ascontiguousarray(truth), (1,) * len(truth))


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def paper_sensor(rng: np.random.Generator) -> Sensor:
    return Sensor(log_uniform(rng, 1e-3, 10**-1.5), log_uniform(rng, 1e-4, 1e-2))


def random_sensor(rng: np.random.Generator, sharp: bool = False) -> Sensor:
    """Draw a camera, or a `sharp` one, which is likelier to have detail in its finest octave.

    The ranges are wide because real tubes differ far more than test levels do.
    """
    kind = rng.choice(
        ["clean", "paper", "noisy", "harsh", "tube", "fine tube"],
        p=[0.08, 0.08, 0.36, 0.07, 0.17, 0.24] if sharp else [0.03, 0.05, 0.22, 0.04, 0.52, 0.14],
    )
    match kind:
        case "clean":
            return Sensor(read=log_uniform(rng, 1e-5, 2e-3))
        case "paper":
            sensor = paper_sensor(rng)
        case "noisy":
            sensor = Sensor(log_uniform(rng, 0.01, 0.045), log_uniform(rng, 1e-3, 1e-2))
        case "harsh":
            sensor = Sensor(log_uniform(rng, 0.02, 0.25), log_uniform(rng, 2e-3, 0.1))
        case _:
            fine = kind == "fine tube"
            sensor = Sensor(
                read=log_uniform(rng, 1e-3, 0.03 if fine else 0.012),
                electrons=log_uniform(
                    rng, *((0.08, 500) if fine else (0.25, 40 if rng.random() < 0.6 else 5))
                ),
                gain_shape=1.0 if rng.random() < 0.7 else log_uniform(rng, 0.6, 4),
                spot_px=max(0.0, rng.uniform(-0.1, 1.1)) if fine else rng.uniform(0.8, 2.0),
                halo=rng.uniform(0, 0.6) if rng.random() < (0.4 if fine else 0.05) else 0.0,
                flashes=log_uniform(rng, 2e-6, 1e-4),
            )
    if rng.random() < 0.1:
        sensor = replace(sensor, banding=sensor.read * rng.uniform(0.05, 0.3))
    if rng.random() < 0.12:
        sensor = replace(sensor, pedestal=log_uniform(rng, 0.005, 0.4))
    if rng.random() < 0.1 and sensor.read < 0.03:
        sensor = replace(sensor, lowest=0.0)
    if rng.random() < 0.25:
        sensor = replace(sensor, highest=sensor.pedestal + log_uniform(rng, 1.2, 4))
    return sensor
