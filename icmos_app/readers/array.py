"""NumPy's own `.npy` files. Pickled ones are refused."""

import math
from contextlib import ExitStack

import numpy as np

from icmos_app.readers.base import Planes, Stack
from icmos_app.readers.plane_table import from_shape


class ArrayStack(Stack):
    format = "NumPy"

    def _open(self, opened: ExitStack) -> None:
        array = np.load(self.path, mmap_mode="r", allow_pickle=False)
        interleaved = array.ndim > 2 and array.shape[-1] == 3
        *self._outer, height, width = array.shape[: -1 if interleaved else None]
        self._describe(height, width, array.dtype)
        if interleaved:
            self._as_colour()
            self.assumes_colours = True  # OpenCV's arrays are blue first, and look the same
        self.pages = math.prod(self._outer)
        self._check_count(self.pages)
        self.table = from_shape("Q" * len(self._outer), self._outer)

    def _read_page(self, number: int) -> Planes:
        # Mapped anew each time, or every page that was ever read would count as our memory.
        array = np.load(self.path, mmap_mode="r", allow_pickle=False)
        page = np.array(array[np.unravel_index(number, self._outer) if self._outer else ()])
        return np.atleast_3d(page).transpose(2, 0, 1)
