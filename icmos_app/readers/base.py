"""What every reader offers, and the checks that they share."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from icmos_app.errors import InputError

Planes = NDArray[np.number]

MOST_PIXELS, LONGEST_SIDE = 40_000_000, 16_384


class Stack(ABC):
    """Every page in order. A colour page counts as three planes: red, green and blue."""

    format: str
    pages: int
    planes_per_page = 1
    is_colour = False  # the file itself says which of a page's planes is which
    is_encoded = False  # for display, with a gamma
    bits: int | None = None  # where the file states its depth
    doubt = ""  # why its planes may not simply run red, green, blue, red and so on
    is_tangled = False  # so that no order of colours can settle the doubt
    page_doubt = ""  # why its pages may not follow each other, which matters unless each is a cycle
    page_steps: Sequence[int] | None = None  # each page's place in the count, if some are missing
    channel_names: Sequence[str] = ()
    simulated: bool | None = None  # only one of our own exports can say
    verified = True

    def __init__(self, path: Path) -> None:
        self.path = path
        self._page: tuple[int, Planes] | None = None
        with ExitStack() as opened:
            with self._reading(f"is not a {self.format} file, or it is damaged or cut short"):
                self._open(opened)
            self._opened = opened.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._opened.close()

    @property
    def count(self) -> int:
        return self.pages * self.planes_per_page

    @property
    def colour_doubt(self) -> str:
        return self.doubt or ("" if self.planes_per_page == 3 else self.page_doubt)

    def read(self, index: int) -> Planes:
        """Return plane `index`, shaped (height, width)."""
        number, sample = divmod(index, self.planes_per_page)
        if self._page is None or self._page[0] != number:
            with self._reading(f"is damaged or cut short at page {number + 1}"):
                page = self._read_page(number).reshape(-1, self.height, self.width)
            self._page = number, page.astype(self.dtype, copy=False)
        plane: Planes = self._page[1][sample]
        if plane.dtype.kind == "f" and not np.isfinite(plane).all():
            raise InputError(f"{self.path} has NaN or infinite pixels in plane {index + 1}.")
        return plane

    def page_time_ns(self, number: int) -> int | None:
        """Unix time, or for a video the time from its start; None if the file holds no times."""
        return None

    @abstractmethod
    def _open(self, opened: ExitStack) -> None:
        """Set `pages`, and call `_describe` before reading any pixels."""

    @abstractmethod
    def _read_page(self, number: int) -> Planes:
        """Return (height, width) or (planes, height, width)."""

    def _describe(self, height: int, width: int, dtype: "np.dtype[Any]") -> None:
        if (
            min(width, height) < 1
            or width * height > MOST_PIXELS
            or max(width, height) > LONGEST_SIDE
        ):
            raise InputError(
                f"{self.path} is {width}x{height}; "
                f"the limit is {MOST_PIXELS // 10**6} million pixels, "
                f"and {LONGEST_SIDE} a side."
            )
        if dtype.kind not in "uif":
            raise InputError(f"{self.path} has pixels of type {dtype}, which are not light levels.")
        self.height, self.width, self.dtype = int(height), int(width), dtype.newbyteorder("=")

    def _read_marks(self, description: str | None) -> None:
        """Our exports describe themselves in JSON, and their cautions must outlive a second one."""
        with suppress(ValueError, AttributeError, RecursionError):
            facts = json.loads(description or "")
            self.simulated = facts["simulated"] if type(facts.get("simulated")) is bool else None
            self.verified = False not in (facts.get("colours_verified"), facts.get("verified"))

    def _as_colour(self) -> None:
        self.planes_per_page, self.is_colour = 3, True
        self.is_encoded = self.dtype == np.uint8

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


def axes_doubt(axes: Sequence[tuple[str, int]]) -> str:
    """Only one plain axis, or one whose every step holds three channels, is a run of fields."""
    long = [(name, length) for name, length in axes if length > 1]
    channels = [length for name, length in long if name == "C"]
    plain = len(long) <= 1 and channels in ([], [3])
    in_threes = len(long) == 2 and long[1][1] == 3 and long[0][0] != "C" and long[1][0] not in "TZ"
    return "" if plain or in_threes else "they run " + " x ".join(f"{n} {axis}" for axis, n in long)
