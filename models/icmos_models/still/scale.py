"""Moves a picture between its own pixel type and the enhancer's floats, which run from 0 to 1."""

import math

import numpy as np
from numpy.typing import NDArray

from icmos_models.errors import ModelError
from icmos_models.layout import GAMMA, Plane

Picture = NDArray[np.number]  # (height, width) or (height, width, 3)


class Scale:
    """8-bit pictures are display-encoded. Others are linear, and their brightest pixel is white."""

    def __init__(self, picture: Picture) -> None:
        if picture.ndim < 2 or picture.shape[2:] not in ((), (1,), (3,)) or not picture.size:
            raise ModelError(f"A picture is grey or RGB, but this one's shape is {picture.shape}.")
        if picture.dtype not in (np.uint8, np.uint16) and picture.dtype.kind != "f":
            raise ModelError(
                f"The picture has {picture.dtype} pixels; use 8-bit, 16-bit or floating point."
            )
        if not np.isfinite(picture).all():
            raise ModelError("The picture has NaN or infinite pixels.")
        self._shape, self._dtype = picture.shape, picture.dtype
        self._linear = picture.dtype != np.uint8
        self._white = max(float(picture.max()), 1e-20) if self._linear else 255.0
        planes = np.atleast_3d(picture)
        if all(np.array_equal(planes[..., 0], plane) for plane in planes.transpose(2, 0, 1)[1:]):
            planes = planes[..., :1]  # grey, even if it is stored as colour
        self.stored: Plane = np.divide(planes, self._white, dtype=np.float32, order="C")

    def encoded(self, stored: Plane) -> Plane:
        clipped = stored.clip(0, 1)
        return clipped ** np.float32(1 / GAMMA) if self._linear else clipped

    def restored(self, encoded: Plane) -> Picture:
        values = encoded.clip(0, 1) ** np.float32(GAMMA if self._linear else 1) * self._white
        values = (values if self._dtype.kind == "f" else values.round()).astype(self._dtype)
        copies = math.prod(self._shape) // values.size
        return np.asarray(values.repeat(copies, axis=2)).reshape(self._shape)
