"""Reads a TIFF as a run of planes, one at a time."""

import logging
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import numpy as np
import tifffile
from numpy.typing import NDArray

from icmos_app.errors import InputError

MOST_PIXELS, LONGEST_SIDE = 40_000_000, 16_384

# It logs damage and carries on. We check for damage ourselves, and report it in one line.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def check_size(path: Path, width: int, height: int) -> None:
    if not 0 < width * height <= MOST_PIXELS or max(width, height) > LONGEST_SIDE:
        raise InputError(
            f"{path} is {width}x{height}; the limit is {MOST_PIXELS // 10**6} million pixels, "
            f"and {LONGEST_SIDE} a side."
        )


class TiffStack:
    """Every page in order. A colour page counts as three planes: red, green and blue."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if path.stat().st_size == 0:
            raise InputError(f"{path} is empty.")
        with self._reading("is not a TIFF file, or it is cut short"):
            self._file = tifffile.TiffFile(path)
        try:
            with self._reading("is damaged or cut short"):
                self._survey()
        except BaseException:
            self._file.close()
            raise
        self._page: tuple[int, NDArray[np.number]] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def read(self, index: int) -> NDArray[np.number]:
        """Return plane `index`, shaped (height, width)."""
        number, sample = divmod(index, self.planes_per_page)
        if self._page is None or self._page[0] != number:
            with self._reading(f"is damaged at page {number + 1}"):
                self._page = number, self._read_page(number)
        plane: NDArray[np.number] = self._page[1][sample]
        if plane.dtype.kind == "f" and not np.isfinite(plane).all():
            raise InputError(f"{self.path} has NaN or infinite pixels in plane {index + 1}.")
        return plane

    def _survey(self) -> None:
        file, first = self._file, self._file.pages.first
        self.height, self.width = first.imagelength, first.imagewidth
        check_size(self.path, self.width, self.height)
        if first.dtype is None or first.dtype.kind not in "uif":
            raise InputError(
                f"{self.path} has pixels of type {first.dtype}, which are not light levels."
            )
        self.dtype, self.bits = first.dtype, first.bitspersample
        if first.photometric == tifffile.PHOTOMETRIC.MINISWHITE or (
            first.photometric == tifffile.PHOTOMETRIC.PALETTE and not file.is_imagej
        ):
            raise InputError(
                f"{self.path} is inverted or uses a palette; save it as plain grey or RGB."
            )
        # tifffile stores a stack of three or four planes as one page, so no sample is ignored.
        has_alpha = first.planarconfig == tifffile.PLANARCONFIG.CONTIG and first.extrasamples
        self.planes_per_page = first.samplesperpixel - (1 if has_alpha else 0)

        pages = self._count_whole_pages()
        series = file.series[0]
        # ImageJ describes only the first page of a large stack; the rest follow it directly.
        self._run_start = series.dataoffset if series.is_truncated else None
        if self._run_start is not None:
            pages = series.size // first.size
            if self._run_start + series.nbytes > file.filehandle.size:
                raise EOFError
        elif (file.imagej_metadata or {}).get("images", pages) > pages * self.planes_per_page:
            raise EOFError
        self.count = pages * self.planes_per_page
        self.axes = dict(zip(series.axes, series.shape, strict=True))

    def _count_whole_pages(self) -> int:
        file, first = self._file, self._file.pages.first
        for number, page in enumerate(file.pages, start=1):
            if (page.shape, page.dtype) != (first.shape, first.dtype):
                raise InputError(
                    f"Page {number} of {self.path} differs in size or type from page 1."
                )
            extents = zip(page.dataoffsets, page.databytecounts, strict=True)
            if max(map(sum, extents)) > file.filehandle.size:
                raise EOFError
        file.filehandle.seek(file.pages.next_page_offset or 0)
        if any(struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))):
            raise EOFError  # the last page that can be found points to another
        return len(file.pages)

    def _read_page(self, number: int) -> NDArray[np.number]:
        first = self._file.pages.first
        if self._run_start is None:
            pixels = self._file.pages[number].asarray()
        else:
            stored = self.dtype.newbyteorder(self._file.byteorder)
            offset = self._run_start + number * first.nbytes
            pixels = self._file.filehandle.read_array(stored, math.prod(first.shape), offset)
        # `shaped` is (separate samples, depth, height, width, interleaved samples).
        return np.moveaxis(pixels.reshape(first.shaped), -1, 0).reshape(-1, self.height, self.width)

    @contextmanager
    def _reading(self, complaint: str) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror or error}.") from error
        except Exception as error:  # broken files raise errors of many kinds, from many decoders
            raise InputError(f"{self.path} {complaint}.") from error
