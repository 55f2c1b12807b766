"""Video. Each colour frame is one cycle, and each frame of a grey video one field."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice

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
        self._read_marks(self._video.metadata.get("comment"))
        deep = stream.format.components[0].bits > 8
        self._describe(stream.height, stream.width, np.dtype(np.uint16 if deep else np.uint8))
        self._pixel_format = "gray16le" if deep else "gray"
        if stream.format.name.startswith("gray"):
            self.bits = None if deep else 8
        else:
            self._as_colour()
            self.is_encoded, self.bits = True, 8 * self.dtype.itemsize
            self._pixel_format = "rgb48le" if deep else "rgb24"

        # AVI stores no presentation times, and those that FFmpeg makes up can be out of order.
        is_avi = self._video.format.name == "avi"
        self._stamps: list[int] = []
        self._keys: list[int] = []
        stored = 0
        for packet in self._video.demux(stream):
            if packet.is_corrupt:
                raise EOFError
            if packet.size:
                stamp = (packet.dts if is_avi or packet.pts is None else packet.pts) or 0
                stored = max(stored + 1, stamp + 1 if is_avi else 0)  # AVI counts dropped frames
                self._stamps += [] if packet.is_discard else [stamp]
                self._keys += [stamp] if packet.is_keyframe else []
        self._stamps.sort()
        self.pages = len(self._stamps)
        self._can_seek = not is_avi or len(self._keys) == self.pages
        self._check_whole(stored)
        self._frames: Iterator[av.VideoFrame] = iter(())
        self._next = self.pages  # the page that `_frames` is about to give

    def _check_whole(self, stored: int) -> None:
        rises = np.diff(self._stamps)
        usual = max(1, np.median(rises)) if len(rises) else 1
        length_s = float((self._stamps[-1] + usual) * (self._stream.time_base or 0))
        stated_s = (
            (self._video.duration or 0) / av.time_base if len(self._video.streams) == 1 else 0
        )
        # Matroska states no count of frames, only a length.
        if stored < self._stream.frames or (
            not self._stream.frames and self.pages > 1 and stated_s > 1.05 * length_s
        ):
            raise EOFError
        if (rises > 1.5 * usual).any():
            self.page_doubt = f"frames are missing after frame {1 + np.argmax(rises > 1.5 * usual)}"
            self.page_steps = np.cumsum(
                [0, *np.maximum(1, np.rint(rises / usual))], dtype=int
            ).tolist()

    def page_time_ns(self, number: int) -> int | None:
        return round(
            (self._stamps[number] - self._stamps[0]) * (self._stream.time_base or 0) * 10**9
        )

    def _read_page(self, number: int) -> Planes:
        if number != self._next and self._can_seek:
            stamp = self._stamps[number]
            self._decode_from(self._keys[max(0, bisect_right(self._keys, stamp) - 1)], stamp)
        elif number < self._next:
            self._decode_from(self._keys[0], None)
            self._frames = islice(self._frames, number, None)
        elif number > self._next:
            self._frames = islice(self._frames, number - self._next, None)
        self._next = number + 1
        pixels = np.asarray(next(self._frames).to_ndarray(format=self._pixel_format), self.dtype)
        return np.atleast_3d(pixels).transpose(2, 0, 1)

    def _decode_from(self, key: int, first: int | None) -> None:
        self._video.seek(key, stream=self._stream)
        frames = self._video.decode(self._stream)
        self._frames = (f for f in frames if first is None or f.pts is None or f.pts >= first)
