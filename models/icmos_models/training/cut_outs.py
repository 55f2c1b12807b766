"""Things in front of a made-up shot's backdrop: drifting shapes, fast ones, and signs."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from icmos_models.training import patterns
from icmos_models.training.footage import Picture
from icmos_models.training.noise import log_uniform
from icmos_models.training.paths import Path, throw, wander


@dataclass(frozen=True, slots=True)
class CutOut:
    rgba: Picture  # square
    path: Path

    def paste(self, picture: Picture, moment: int, camera: Path) -> None:
        x, y, angle = self.path[moment] + camera[moment] * (1, 1, 0)
        radius = len(self.rgba) / 2
        reach = 1.42 * radius
        top, left = max(0, int(y - reach)), max(0, int(x - reach))
        area = picture[top : max(0, int(y + reach)), left : max(0, int(x + reach))]
        if area.size:
            matrix = placement(np.full(2, radius), (x - left, y - top), angle, 1)
            layer = cv2.warpAffine(self.rgba, matrix, area.shape[1::-1], flags=cv2.INTER_CUBIC)
            alpha = layer[..., 3].astype(np.float32) / 255
            area[:] = cv2.blendLinear(np.ascontiguousarray(layer[..., :3]), area, alpha, 1 - alpha)


def placement(
    pivot: NDArray[np.float64], target: tuple[float, float], angle: float, zoom: float
) -> NDArray[np.float64]:
    """The affine map that turns and zooms about `pivot`, and puts it on `target`."""
    matrix = np.asarray(cv2.getRotationMatrix2D(tuple(pivot), angle, zoom), np.float64)
    matrix[:, 2] += target - pivot
    return matrix


@dataclass(frozen=True, slots=True)
class Maker:
    stills: list[Picture]
    fields: int
    size: tuple[int, int]
    scale: float  # the picture's pixels for each of the sensor's
    rng: np.random.Generator

    def drifting(self) -> CutOut:
        rng = self.rng
        rgba = self._shape(int(self.scale * log_uniform(rng, 20, 320)), painted=rng.random() < 0.4)
        path = wander(self.fields, self.scale * log_uniform(rng, 0.5, 14), rng) * (1, 1, 0.4)
        return CutOut(rgba, path + self._place() + (0, 0, rng.uniform(0, 360)))

    def fast(self) -> CutOut:
        rng = self.rng
        side = 6 + int(self.scale * log_uniform(rng, 8, 110))
        speed = self.scale * log_uniform(rng, 7, 110)
        rgba = self._shape(side, painted=rng.random() < 0.8)
        if rng.random() < 0.3:  # the exposure smears it along its way
            smear = 1 + int(min(speed * rng.uniform(0.1, 0.6), side))
            rgba = np.pad(rgba, ((smear // 2,) * 2,) * 2 + ((0, 0),), "edge")
            rgba = np.asarray(cv2.blur(rgba, (smear, 1)), np.uint8)
        return CutOut(rgba, throw(self.fields, speed, rng) + self._place())

    def sign(self) -> CutOut:
        rng = self.rng
        side = 2 * int(log_uniform(rng, 12, 80))
        face = patterns.grating(side, rng) if rng.random() < 0.7 else patterns.text(side, rng)
        alpha = np.zeros((side, side), np.uint8)
        alpha[2 : int(side * rng.uniform(0.4, 1)) - 2, 2:-2] = 255
        path = np.zeros((self.fields, 3)) + self._place().round()
        if rng.random() < 0.15:
            path += wander(self.fields, self.scale * log_uniform(rng, 0.2, 4), rng) * (1, 1, 0.1)
        return CutOut(np.dstack([face, alpha]), path)

    def _place(self) -> NDArray[np.float64]:
        return self.rng.uniform(0, (self.size[1], self.size[0], 0))

    def _shape(self, side: int, painted: bool) -> Picture:
        rng = self.rng
        still = self.stills[rng.integers(len(self.stills))]
        top, left = (rng.integers(max(1, length - side)) for length in still.shape[:2])
        texture = cv2.resize(still[top : top + side, left : left + side], (side, side))
        if painted:  # strong plain colours are where flow between colours fails
            cover = min(1, rng.uniform(0.3, 1.5))
            texture = texture * (1 - cover) + np.multiply(patterns.paint(rng), cover)
        rounded = rng.random() < 0.35
        corners = 40 if rounded else rng.integers(4, 24)
        angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
        radii = rng.uniform(1 if rounded else rng.uniform(0.2, 1), 1, corners) * (side / 2 - 3)
        flatness = min(1, rng.uniform(0.3, 1.4))
        outline = np.stack([np.cos(angles) * radii, np.sin(angles) * radii * flatness], axis=1)
        alpha = np.zeros((side, side), np.uint8)
        cv2.fillPoly(alpha, [(16 * (outline + side / 2)).astype(np.int32)], 255, cv2.LINE_AA, 4)
        rgba = np.dstack([texture.astype(np.uint8), alpha])
        return np.asarray(cv2.GaussianBlur(rgba, (0, 0), log_uniform(rng, 0.2, 1.2)), np.uint8)
