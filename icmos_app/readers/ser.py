"""SER, the planetary imagers' format: a fixed header, the frames, then their times."""

import struct
from contextlib import ExitStack

import numpy as np

from icmos_app.errors import InputError
from icmos_app.readers.base import Planes, Stack

HEADER = struct.Struct("<14s7i120x2q")
MONO, RGB, BGR = 0, 100, 101
TICK_NS, TICKS_BEFORE_1970 = 100, 621_355_968_000_000_000


class SerStack(Stack):
    """FFmpeg reads these too, but drops the bit depth and the times."""

    format = "SER"

    def _open(self, opened: ExitStack) -> None:
        file = self._file = opened.enter_context(self.path.open("rb"))
        mark, _, self._colours, big_endian, width, height, bits, self.pages, *_ = HEADER.unpack(
            file.read(HEADER.size)
        )
        if mark != b"LUCAM-RECORDER" or not 0 < bits <= 16 or self.pages < 1:
            raise ValueError
        if self._colours not in (MONO, RGB, BGR):
            raise InputError(
                f"{self.path} is from a Bayer colour camera, not a field-sequential one."
            )
        # The format calls this flag LittleEndian, but programs set it for big-endian pixels.
        self._stored = np.dtype("u1" if bits <= 8 else ">u2" if big_endian else "<u2")
        self._describe(height, width, self._stored)
        self.bits = bits if 8 <= bits < 16 else None
        if self._colours != MONO:
            self._as_colour()
        self._page_bytes = height * width * self.planes_per_page * self._stored.itemsize
        end = HEADER.size + self.pages * self._page_bytes
        if end > self.path.stat().st_size:
            raise EOFError
        file.seek(end)
        ticks = np.fromfile(file, "<i8", self.pages)
        self._ticks = ticks if len(ticks) == self.pages and ticks.all() else None

    def page_time_ns(self, number: int) -> int | None:
        return (
            None
            if self._ticks is None
            else (int(self._ticks[number]) - TICKS_BEFORE_1970) * TICK_NS
        )

    def _read_page(self, number: int) -> Planes:
        self._file.seek(HEADER.size + number * self._page_bytes)
        samples = np.fromfile(self._file, self._stored, self._page_bytes // self._stored.itemsize)
        planes = samples.reshape(self.height, self.width, -1).transpose(2, 0, 1)
        return planes[::-1] if self._colours == BGR else planes
