"""FITS, plain, packed or gzipped: the first image or cube, and any more of its shape."""

import math
import warnings
from contextlib import ExitStack
from datetime import UTC, datetime
from typing import Any

import numpy as np
from astropy.io import fits

from icmos_app.errors import InputError
from icmos_app.readers.base import Planes, Stack
from icmos_app.readers.colour_names import colours_of
from icmos_app.readers.containers import unzipped
from icmos_app.readers.entries import bits_of_maximum, finite, nanoseconds, ratio
from icmos_app.readers.geometry import BOTTOM_UP
from icmos_app.readers.plane_table import from_labels, from_places, from_shape


class FitsStack(Stack):
    format = "FITS"

    def _open(self, opened: ExitStack) -> None:
        path = unzipped(self.path, opened)
        with warnings.catch_warnings(action="ignore"):  # it only warns of a cut file
            file = opened.enter_context(fits.open(path, memmap=False, lazy_load_hdus=False))
            self._read_units(
                [unit for unit in file if unit.is_image and len(unit.shape) >= 2], file[0].header
            )

    def _read_units(self, images: list[Any], primary: fits.Header) -> None:
        if not images:
            raise InputError(f"{self.path} holds no image.")
        first = images[0]
        *self._outer, height, width = first.shape
        # Beside a cube, more of its shape are errors or masks, unless each names its filter.
        like = [unit for unit in images if unit.shape == first.shape]
        self._images = (
            like if not self._outer or all("FILTER" in u.header for u in like) else [first]
        )
        if left_out := len(images) - len(self._images):
            self.notes.append(
                f"Leaving out {left_out} more of the {len(images)} images in {self.path.name}."
            )
        self._check_size(height, width)
        self._each = math.prod(self._outer)
        self.pages = len(self._images) * self._each
        self._check_count(self.pages)
        self._read_header(lambda key: first.header.get(key, primary.get(key)))
        self._describe(height, width, self._read_page(self.pages - 1).reshape(height, width).dtype)

        filters = [str(u.header.get("FILTER", primary.get("FILTER", ""))) for u in self._images]
        if colours_of(titles := [unit.name for unit in self._images]):
            filters = titles
        if self._each == 1:
            self.table = from_labels(filters)
            self.times_ns = nanoseconds([_unix_s(u.header.get("DATE-OBS")) for u in self._images])
            self.is_dated = True
        elif len(filters) == 1:
            self.table = from_shape(
                "Q" * len(self._outer), self._outer, filters[: len(self._outer) == 1]
            )
        else:
            places = np.divmod(np.arange(self.pages), self._each)
            self.table = from_places(list(zip("CT", places, strict=True)), filters)

    def _read_header(self, entry: Any) -> None:
        if entry("BAYERPAT") not in (None, "", "NONE"):
            raise self._refuse_bayer()
        stated = self.stated
        stated.bits = int(finite(entry("BITDEPTH")) or 0) or bits_of_maximum(entry("DATAMAX"))
        stated.white = finite(entry("SATURATE"))
        scale, zero, stored_bits = finite(entry("BSCALE")), finite(entry("BZERO")), entry("BITPIX")
        if scale not in (None, 1) and scale and stored_bits == 16:  # astropy makes these floats
            stated.white = stated.white or (zero or 0) + abs(scale) * np.iinfo(np.int16).max
        if (pedestal := finite(entry("PEDESTAL"))) is not None:
            stated.black = abs(pedestal)  # some programs store what to add, some what to subtract
        stated.pixel_aspect = ratio(entry("XPIXSZ"), entry("YPIXSZ")) or ratio(
            entry("XBINNING"), entry("YBINNING")
        )
        stated.interval_s = finite(entry("KCT"))  # Andor's kinetic cycle time
        if entry("ROWORDER") == "BOTTOM-UP":
            self.orientation = BOTTOM_UP

    def _read_page(self, number: int) -> Planes:
        image, page = divmod(number, self._each)
        place = tuple(map(int, np.unravel_index(page, self._outer))) if self._outer else slice(None)
        return np.asarray(self._images[image].section[place])


def _unix_s(date: object) -> float | None:
    """FITS dates are in UTC. One with no time of day says nothing of a frame."""
    try:
        return (
            datetime.fromisoformat(str(date)).replace(tzinfo=UTC).timestamp()
            if "T" in str(date)
            else None
        )
    except ValueError:
        return None
