"""Video. Each colour frame is one cycle, and each frame of a grey video one field."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack

import av
import numpy as np

from icmos_app.readers.base import Planes, Stack

# Other formats, such as playlists, can make FFmpeg open further files or addresses.
CONTAINERS = "mov,mp4,m4a,3gp,3g2,mj2,matroska,webm,avi"


class VideoStack(Stack):
    format = "video"

    def _open(self, opened: ExitStack) -> None:
        file = opened.enter_context(self.path.open("rb"))
        self._video = opened.enter_context(
            av.open(file, "r", options={"format_whitelist": CONTAINERS})
        )
        stream = self._stream = self._video.streams.video[0]
        deep = stream.format.components[0].bits > 8
        self._describe(stream.height, stream.width, np.dtype(np.uint16 if deep else np.uint8))
        self._pixel_format = "gray16le" if deep else "gray"
        if stream.format.name.startswith("gray"):
            self.bits = None if deep else 8
        else:
            self._as_colour()
            self.is_encoded, self.bits = True, 8 * self.dtype.itemsize
            self._pixel_format = "rgb48le" if deep else "rgb24"

        packets = [
            (p.pts if p.pts is not None else p.dts, p.is_keyframe, p.is_discard, p.is_corrupt)
            for p in self._video.demux(stream)
            if p.size
        ]
        if not packets or len(packets) < stream.frames or any(corrupt for *_, corrupt in packets):
            raise EOFError
        self._stamps = sorted(stamp or 0 for stamp, _, discard, _ in packets if not discard)
        self._keys = sorted(stamp or 0 for stamp, key, *_ in packets if key)
        self.pages = len(self._stamps)
        self._frames: Iterator[av.VideoFrame] = iter(())
        self._next = -1  # the page that `_frames` is about to give

    def page_time_ns(self, number: int) -> int | None:
        return round(
            (self._stamps[number] - self._stamps[0]) * (self._stream.time_base or 0) * 10**9
        )

    def _read_page(self, number: int) -> Planes:
        stamp = self._stamps[number]
        if number != self._next:
            self._video.seek(
                self._keys[max(0, bisect_right(self._keys, stamp) - 1)], stream=self._stream
            )
            self._frames = (
                f for f in self._video.decode(self._stream) if f.pts is None or f.pts >= stamp
            )
        self._next = number + 1
        pixels = np.asarray(next(self._frames).to_ndarray(format=self._pixel_format), self.dtype)
        return np.atleast_3d(pixels).transpose(2, 0, 1)
