"""Andor's SIF, whose counts are stored as floating point."""

import io
from contextlib import ExitStack

import numpy as np
import sif_parser

from icmos_app.readers.base import Planes, Stack
from icmos_app.readers.entries import finite, ratio

STORED = np.dtype("<f4")
CONVERTER_TOP = 65535
LONGEST_ENTRY_BYTES = 2**26


class _Header(io.BufferedReader):
    """sif_parser would wait for ever at the end of a cut header, and trusts any length."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or not 0 <= size <= LONGEST_ENTRY_BYTES:
            raise ValueError
        if len(content := super().read(size)) < size:
            raise EOFError
        return content


class SifStack(Stack):
    format = "SIF"

    def _open(self, opened: ExitStack) -> None:
        self._file = opened.enter_context(_Header(io.FileIO(self.path)))
        frames, facts = sif_parser.np_open(self._file, lazy="memmap")
        self.pages, height, width = frames.shape
        self._describe(height, width, STORED)
        self._start = facts["offset"]
        stated = self.stated
        stated.white = CONVERTER_TOP * max(1, facts["AccumulatedCycles"])
        stated.pixel_aspect = ratio(facts["xbin"], facts["ybin"])
        stated.interval_s = finite(facts["StackCycleTime"])
        microseconds = np.array([facts[f"timestamp_of_{n}"] for n in range(self.pages)], np.int64)
        self.times_ns = 1000 * np.cumsum(
            np.diff(microseconds, prepend=microseconds[0]) % 2**32
        )  # they wrap

    def _read_page(self, number: int) -> Planes:
        # Not through the library's map, or every page that was ever read would count as our memory.
        self._file.seek(self._start + number * self.height * self.width * STORED.itemsize)
        return np.fromfile(self._file, STORED, self.height * self.width)
