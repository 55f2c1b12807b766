"""Unpacks the mono pixel formats. harvesters keeps line padding and mis-sizes `Mono10Packed`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from icmos_drivers.errors import RigError

Groups = NDArray[np.uint8]  # (..., bytes in a group)
Pixels = NDArray[np.uint16]


def _whole(groups: Groups, _bits: int) -> Pixels:
    return groups.view(f"<u{groups.shape[-1]}").astype(np.uint16)


def _bit_stream(groups: Groups, bits: int) -> Pixels:
    """Pixels follow each other with no gaps, lowest bit first."""
    wide = groups.astype(np.uint16)
    starts = (divmod(start, 8) for start in range(0, 8 * groups.shape[-1], bits))
    pixels = [(wide[..., byte] | wide[..., byte + 1] << 8) >> bit for byte, bit in starts]
    return np.stack(pixels, axis=-1, dtype=np.uint16) & np.uint16(2**bits - 1)


def _shared_middle(groups: Groups, bits: int) -> Pixels:
    """The outer bytes hold two pixels' high bits, and the middle byte both their low bits."""
    first, middle, second = np.moveaxis(groups.astype(np.uint16), -1, 0)
    low_bits = bits - 8
    mask = 2**low_bits - 1
    return np.stack(
        [first << low_bits | middle & mask, second << low_bits | middle >> 4 & mask], -1
    )


@dataclass(frozen=True, slots=True)
class PixelFormat:
    name: str
    bits: int
    group_pixels: int
    group_bytes: int
    decode: Callable[[Groups, int], Pixels]

    def unpack(self, data: bytes | memoryview, width: int, height: int, padding: int = 0) -> Pixels:
        """Return a new (height, width) array. `padding` is in bytes, after each line."""
        # Without padding, a line may end in the middle of a byte, and the next goes on from there.
        lines, line_pixels = (height, width) if padding else (1, height * width)
        line_bytes = -(-line_pixels * self.group_bytes // self.group_pixels)
        if len(data) < lines * (line_bytes + padding) - padding or not width * height:
            raise RigError(
                f"The camera sent {len(data)} bytes, which is not a {width}x{height} {self.name} "
                "frame. Try another camera.pixel_format."
            )
        rows = np.ndarray((lines, line_bytes), np.uint8, data, strides=(line_bytes + padding, 1))
        if spare := -line_bytes % self.group_bytes:
            rows = np.pad(rows, ((0, 0), (0, spare)))
        pixels = self.decode(rows.reshape(lines, -1, self.group_bytes), self.bits)
        return np.ascontiguousarray(pixels.reshape(lines, -1)[:, :line_pixels]).reshape(
            height, width
        )


# By their codes in GenICam's naming convention, the most wanted first.
FORMATS = {
    0x01100005: PixelFormat("Mono12", 12, 1, 2, _whole),
    0x010C0047: PixelFormat("Mono12p", 12, 2, 3, _bit_stream),
    0x010C0006: PixelFormat("Mono12Packed", 12, 2, 3, _shared_middle),
    0x01100003: PixelFormat("Mono10", 10, 1, 2, _whole),
    0x010A0046: PixelFormat("Mono10p", 10, 4, 5, _bit_stream),
    0x010C0004: PixelFormat("Mono10Packed", 10, 2, 3, _shared_middle),
    0x01100025: PixelFormat("Mono14", 14, 1, 2, _whole),
    0x01100007: PixelFormat("Mono16", 16, 1, 2, _whole),
    0x01080001: PixelFormat("Mono8", 8, 1, 1, _whole),
}
