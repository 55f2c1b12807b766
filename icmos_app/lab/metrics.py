"""Roughness and RMSC, the paper's two measures of the noise left in a flat region."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from icmos_app.errors import InputError
from icmos_models.layout import GAMMA

GREY_WEIGHTS = (0.299, 0.587, 0.114)


class Region(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @classmethod
    def parse(cls, text: str) -> "Region":
        try:
            x, y, width, height = (int(part) for part in text.split(","))
        except ValueError:
            raise InputError(f"A region is four whole numbers, X,Y,W,H, not '{text}'.") from None
        return cls(x, y, width, height)

    @classmethod
    def middle(cls, width: int, height: int) -> "Region":
        side = max(1, min(height, width) // 8)
        return cls((width - side) // 2, (height - side) // 2, side, side)

    def __str__(self) -> str:
        return ",".join(map(str, self))

    def fits(self, width: int, height: int) -> bool:
        right, bottom = self.x + self.width, self.y + self.height
        return 0 <= self.x < right <= width and 0 <= self.y < bottom <= height

    def cut(self, planes: NDArray[np.number]) -> NDArray[np.number]:
        """This region of a (channels, height, width) picture."""
        _, height, width = planes.shape
        if not self.fits(width, height):
            raise InputError(
                f"The region {self} is empty, or not inside the {width}x{height} picture."
            )
        return planes[:, self.y : self.y + self.height, self.x : self.x + self.width]


@dataclass(frozen=True, slots=True)
class Metrics:
    roughness: float | None  # None where the region is all black
    rmsc: float


def measure(planes: NDArray[np.number]) -> Metrics:
    return measure_grey(encoded_grey(planes))


def encoded_grey(planes: NDArray[np.number]) -> NDArray[np.floating]:
    """From 0 to 255, of a (1 or 3, height, width) picture.

    8-bit values are display-encoded already. 16-bit and floating-point values are linear.
    """
    if planes.dtype == np.uint8:
        encoded = planes.astype(np.float32)
    else:
        linear = planes.astype(np.float32) / (65535 if planes.dtype == np.uint16 else 1)
        encoded = 255 * linear.clip(0, 1) ** (1 / GAMMA)
    return np.asarray(
        encoded[0]
        if len(encoded) == 1
        else np.einsum("c,cyx->yx", np.array(GREY_WEIGHTS, np.float32), encoded)
    )


def measure_grey(grey: NDArray[np.floating]) -> Metrics:
    steps = sum(np.abs(np.diff(grey, axis=axis)).sum(dtype=np.float64) for axis in (0, 1))
    total = grey.sum(dtype=np.float64)
    return Metrics(float(steps / total) if total else None, float(grey.std(dtype=np.float64)))
