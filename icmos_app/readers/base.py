"""What every reader offers, and the checks that they share."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from icmos_app.errors import InputError
from icmos_app.readers.geometry import TRANSPOSING, upright
from icmos_app.readers.plane_table import MOST_PAGES, NO_TABLE, Ints

Planes = NDArray[np.number]

MOST_PIXELS, LONGEST_SIDE = 40_000_000, 16_384


@dataclass(slots=True)
class Stated:
    """What a file says of all its pixels. None is for what it leaves unsaid."""

    bits: int | None = None
    black: float | None = None
    white: float | None = None  # where that is not simply the top of `bits`
    gamma: float | None = None
    pixel_aspect: float | None = None  # a pixel's width over its height
    interval_s: float | None = None  # between pages, or between cycles if it has channels
    is_ours: bool = False  # it is an export, so it spans its type from black to white
    simulated: bool | None = None  # only one of those can say
    unverified: bool = False  # its colours came from fields that nothing confirmed


class Stack(ABC):
    """Every page in order, upright. A colour page counts as three planes: red, green and blue."""

    format: str
    pages: int
    height: int
    width: int
    planes_per_page = 1
    is_colour = False  # a page's planes are red, green and blue, whichever was taken first
    assumes_colours = False  # that is so only by custom
    is_encoded = False  # for display, unless it states a gamma
    orientation = 1  # of the stored pixels, in the code that TIFF and EXIF share
    table = NO_TABLE
    times_ns: Ints | None = None  # of each page
    neighbour_note = ""  # one of `notes`, which holds only for a file that is opened alone
    is_dated = False  # its times are Unix times

    def __init__(self, path: Path) -> None:
        self.path, self.files, self.stated = path, [path], Stated()
        self.notes: list[str] = []  # on what was left out or set aside
        self._page: tuple[int, Planes] | None = None
        with ExitStack() as opened:
            with self._reading(f"is not a {self.format} file, or it is damaged or cut short"):
                self._open(opened)
            self._check_count(self.pages)
            self._opened = opened.pop_all()
        self._stored_shape = self.height, self.width
        if self.orientation in TRANSPOSING:
            self.height, self.width = self.width, self.height
            if self.stated.pixel_aspect:
                self.stated.pixel_aspect = 1 / self.stated.pixel_aspect

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._opened.close()

    @property
    def count(self) -> int:
        return self.pages * self.planes_per_page

    def page(self, number: int) -> Planes:
        """Return (planes, height, width)."""
        if self._page is None or self._page[0] != number:
            with self._reading(f"is damaged or cut short at page {number + 1}"):
                page = self._read_page(number).reshape(-1, *self._stored_shape)
            if self.orientation != 1:
                turned = upright(page.transpose(1, 2, 0), self.orientation)
                page = np.ascontiguousarray(turned.transpose(2, 0, 1))
            self._page = number, page.astype(self.dtype, copy=False)
        return self._page[1]

    def read(self, index: int) -> Planes:
        """Return plane `index`, shaped (height, width)."""
        number, sample = divmod(index, self.planes_per_page)
        plane: Planes = self.page(number)[sample]
        if plane.dtype.kind == "f" and not np.isfinite(plane).all():
            raise InputError(f"{self.path} has NaN or infinite pixels in plane {index + 1}.")
        return plane

    @abstractmethod
    def _open(self, opened: ExitStack) -> None:
        """Set `pages`, and call `_describe` before reading any pixels."""

    @abstractmethod
    def _read_page(self, number: int) -> Planes:
        """Return (height, width) or (planes, height, width), as stored."""

    def _check_size(self, height: int, width: int) -> None:
        if not fits_limits(height, width):
            raise InputError(
                f"{self.path} is {width}x{height}; "
                f"the limit is {MOST_PIXELS // 10**6} million pixels, "
                f"and {LONGEST_SIDE} a side."
            )

    def _describe(self, height: int, width: int, dtype: "np.dtype[Any]") -> None:
        self._check_size(height, width)
        if dtype.kind not in "uif":
            raise InputError(f"{self.path} has pixels of type {dtype}, which are not light levels.")
        self.height, self.width, self.dtype = int(height), int(width), dtype.newbyteorder("=")

    def _check_count(self, pages: int) -> None:
        if not 0 < pages <= MOST_PAGES:
            raise InputError(f"{self.path} has {pages} pages; icmos reads from 1 to {MOST_PAGES}.")

    def read_marks(self, description: str | None) -> None:
        """Our exports describe themselves in JSON, and their cautions must outlive a second one."""
        with suppress(ValueError, AttributeError, RecursionError):
            facts, stated = json.loads(description or ""), self.stated
            stated.simulated = facts["simulated"] if type(facts.get("simulated")) is bool else None
            stated.unverified = False in (facts.get("colours_verified"), facts.get("verified"))
            stated.is_ours = facts.get("software", "").startswith("icmos")

    def _as_colour(self) -> None:
        self.planes_per_page, self.is_colour = 3, True
        self.is_encoded = self.dtype == np.uint8

    def _refuse_bayer(self) -> InputError:
        return InputError(f"{self.path} is from a Bayer colour camera, not a field-sequential one.")

    @contextmanager
    def _reading(self, complaint: str) -> Iterator[None]:
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:  # broken files raise errors of many kinds, from many decoders
            if isinstance(error, OSError) and error.strerror:
                raise InputError(f"Cannot read {self.path}: {error.strerror}.") from error
            raise InputError(f"{self.path} {complaint}.") from error


def fits_limits(height: int, width: int) -> bool:
    return (
        min(width, height) > 0
        and width * height <= MOST_PIXELS
        and max(width, height) <= LONGEST_SIDE
    )
