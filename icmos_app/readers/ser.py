"""SER, the planetary imagers' format: a fixed header, the frames, then their times."""

import struct
from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray

from icmos_app.readers.base import Planes, Stack
from icmos_app.readers.entries import LONGEST_S

HEADER = struct.Struct("<14s7i120x2q")
MONO, RGB, BGR, MOSAICS = 0, 100, 101, range(8, 20)
TICK_NS, TICKS_BEFORE_1970 = 100, 621_355_968_000_000_000
CLEARLY_SMOOTHER = 4  # times; exchanging the bytes makes noise up to 256 times as large


class SerStack(Stack):
    """FFmpeg reads these too, but drops the bit depth and the times."""

    format = "SER"

    def _open(self, opened: ExitStack) -> None:
        file = self._file = opened.enter_context(self.path.open("rb"))
        # Recorders sign the first field as they please, so the others must show that it is SER.
        _, _, self._colours, flag, width, height, bits, stated_pages, *_ = HEADER.unpack(
            file.read(HEADER.size)
        )
        if self._colours in MOSAICS:
            raise self._refuse_bayer()
        if self._colours not in (MONO, RGB, BGR) or not 0 < bits <= 16 or stated_pages < 0:
            raise ValueError
        self._stored = np.dtype("u1" if bits <= 8 else ">u2" if flag else "<u2")
        self._describe(height, width, self._stored)
        self.stated.bits = max(bits, 8)  # fewer are stored at the top of the byte
        if self._colours != MONO:
            self._as_colour()
        self._page_bytes = height * width * self.planes_per_page * self._stored.itemsize
        room = (self.path.stat().st_size - HEADER.size) // self._page_bytes
        self.pages = min(stated_pages or room, room)  # a recorder writes the count last
        if not self.pages:
            raise EOFError
        if self.pages == stated_pages:
            self._read_times()
        else:
            self.notes.append(
                f"{self.path.name} was cut short, so only its first {self.pages} frames are read."
            )
        if bits > 8:
            self._settle_byte_order(bits)

    def _read_times(self) -> None:
        self._file.seek(HEADER.size + self.pages * self._page_bytes)
        ticks = np.fromfile(self._file, "<i8", self.pages)
        if len(ticks) < self.pages or not ticks.any():
            return
        # Some recorders count from their own start, which still shows a lost frame.
        for origin in (TICKS_BEFORE_1970, max(0, ticks[0])):
            since = ticks.clip(0) - origin
            if (np.abs(since) < LONGEST_S * 1e9 / TICK_NS).all():
                self.times_ns, self.is_dated = since * TICK_NS, origin == TICKS_BEFORE_1970
                return

    def _settle_byte_order(self, bits: int) -> None:
        """Most recorders set the flag for big-endian pixels, and some, as specified, for little."""
        pages = {0, self.pages // 2, self.pages - 1}
        flagged = np.concatenate([self._read_page(n).ravel()[: 2**20] for n in pages]).astype(
            np.uint16
        )
        swapped = flagged.byteswap()
        fit, swapped_fit = _fit(flagged, bits), _fit(swapped, bits)
        if fit != swapped_fit:
            is_swapped = swapped_fit > fit
        else:  # 8 bits at the top of 16 are smoother at the bottom, which proves nothing
            rough, swapped_rough = (
                np.abs(np.diff(each.astype(int))).sum() for each in (flagged, swapped)
            )
            is_swapped = swapped.max() > 255 and CLEARLY_SMOOTHER * swapped_rough < rough
            if not is_swapped and 2 * rough > swapped_rough and (flagged != swapped).any():
                self.notes.append(
                    f"The pixels of {self.path.name} fit either byte order, so they are taken as "
                    f"{'big' if self._stored == '>u2' else 'little'}-endian, "
                    "which is what most recorders mean by its flag."
                )
        if is_swapped:
            self._stored = self._stored.newbyteorder()

    def _read_page(self, number: int) -> Planes:
        self._file.seek(HEADER.size + number * self._page_bytes)
        samples = np.fromfile(self._file, self._stored, self._page_bytes // self._stored.itemsize)
        planes = samples.reshape(self.height, self.width, -1).transpose(2, 0, 1)
        return planes[::-1] if self._colours == BGR else planes


def _fit(pixels: NDArray[np.uint16], bits: int) -> tuple[bool, bool]:
    """Whether they fit the depth at the bottom of 16 bits, as specified, or else at the top."""
    at_bottom = bool(np.percentile(pixels, 99.9) < 2**bits)
    return at_bottom, not (at_bottom or (pixels % 2 ** (16 - bits)).any())
