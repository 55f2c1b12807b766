"""FITS: the first image or cube, or a run of like images. Rows stay in file order."""

import math
import warnings
from contextlib import ExitStack

import numpy as np
from astropy.io import fits

from icmos_app.errors import InputError
from icmos_app.readers.base import Planes, Stack, axes_doubt


class FitsStack(Stack):
    format = "FITS"

    def _open(self, opened: ExitStack) -> None:
        with warnings.catch_warnings(action="ignore"):  # it only warns of a cut file
            file = opened.enter_context(fits.open(self.path, memmap=False, lazy_load_hdus=False))
        images = [unit for unit in file if unit.is_image and len(unit.shape) >= 2]
        if not images:
            raise InputError(f"{self.path} holds no image.")
        first = images[0]
        if "BAYERPAT" in first.header:
            raise InputError(
                f"{self.path} is from a Bayer colour camera, not a field-sequential one."
            )
        *self._outer, height, width = first.shape
        self._images = (
            [first] if self._outer else [unit for unit in images if unit.shape == first.shape]
        )
        self._describe(height, width, np.dtype(np.uint8))
        self.pages = len(self._images) * math.prod(self._outer)
        self._describe(height, width, self._read_page(self.pages - 1).reshape(height, width).dtype)
        self.doubt = axes_doubt([("Q", length) for length in self._outer])

    def _read_page(self, number: int) -> Planes:
        if not self._outer:
            return np.asarray(self._images[number].section[:])
        return np.asarray(
            self._images[0].section[tuple(map(int, np.unravel_index(number, self._outer)))]
        )
