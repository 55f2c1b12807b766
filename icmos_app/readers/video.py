"""Video. Each colour frame is one cycle, and each frame of a grey video one field."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain, islice
from typing import Any

import av
import numpy as np

from icmos_app.errors import InputError
from icmos_app.readers.base import Planes, Stack
from icmos_app.readers.entries import ratio
from icmos_app.readers.geometry import orientation_of_matrix
from icmos_app.readers.palette import lookup_for
from icmos_models.layout import GAMMA

# Other formats, such as playlists, can make FFmpeg open further files or addresses.
CONTAINERS = "mov,mp4,m4a,3gp,3g2,mj2,matroska,webm,avi"
# By FFmpeg's numbers for the transfer curves. Those for television and sRGB count as the usual.
GAMMAS = {**dict.fromkeys((1, 4, 6, 7, 13, 14, 15), GAMMA), 5: 2.8, 8: 1.0}
HIGH_DYNAMIC_RANGE = (16, 18)
LIMITED_RANGE = 1
MOST_UNDECODABLE = 16  # frames at the end of a cut file


class VideoStack(Stack):
    format = "video"
    _is_torn = False  # it ends in part of a frame
    _frames: Iterator[av.VideoFrame]

    def _open(self, opened: ExitStack) -> None:
        file = opened.enter_context(self.path.open("rb"))
        try:
            self._video = opened.enter_context(
                av.open(file, "r", options={"format_whitelist": CONTAINERS})
            )
        except av.FFmpegError as error:
            file.seek(4)
            if file.read(4) != b"ftyp":
                raise
            raise InputError(
                f"{self.path} is damaged, or was cut short before the index at its end, "
                "without which no frame can be read."
            ) from error
        stream = self._stream = self._video.streams.video[0]
        self.read_marks(self._video.metadata.get("comment"))
        codec = stream.codec_context
        assert codec.format
        deep = codec.format.components[0].bits > 8
        self._describe(codec.height, codec.width, np.dtype(np.uint16 if deep else np.uint8))
        is_cut = self._list_frames() or self._is_torn
        self._decode_from(self._keys[0], None)
        self._read_format(next(self._frames))
        self._next = 1  # the page that `_frames` is about to give
        if is_cut:
            self._drop_broken_end()
        self.times_ns = np.array(
            [
                round((s - self._stamps[0]) * (stream.time_base or 0) * 10**9)
                for s in self._stamps[: self.pages]
            ],
            np.int64,
        )
        self.stated.interval_s = ratio(1, stream.guessed_rate)

    def _packets(self) -> Iterator["av.Packet[Any]"]:
        """As far as they are whole."""
        for packet in self._video.demux(self._stream):
            if packet.is_corrupt:
                self._is_torn = True
                return
            if packet.size:
                yield packet

    def _list_frames(self) -> bool:
        """Tell whether the file was cut short."""
        # AVI stores no presentation times, and those that FFmpeg makes up can be out of order.
        is_avi, stream = self._video.format.name == "avi", self._stream
        self._stamps: list[int] = []
        self._keys: list[int] = []
        self._palettes: list[tuple[int, Any]] = []
        stored = 0
        for packet in self._packets():
            stamp = (packet.dts if is_avi or packet.pts is None else packet.pts) or 0
            if packet.has_sidedata("palette"):
                self._palettes.append((stamp, packet.get_sidedata("palette")))
            stored = max(stored + 1, stamp + 1 if is_avi else 0)  # AVI counts dropped frames
            self._stamps += [] if packet.is_discard else [stamp]
            self._keys += [stamp] if packet.is_keyframe else []
        self._stamps.sort()
        self.pages = len(self._stamps)
        self._can_seek = not is_avi or len(self._keys) == self.pages
        if stream.frames or is_avi:  # a recorder writes the count last
            return not 0 < stream.frames <= stored
        # Matroska states no count of frames, only a length, and not even that if it is unfinished.
        usual = max(1, np.diff(self._stamps).max(initial=1))
        length_s = float((self._stamps[-1] + 1.5 * usual) * (stream.time_base or 0))
        stated_s = (self._video.duration or 0) / av.time_base
        return self.pages > 1 and len(self._video.streams) == 1 and stated_s > length_s

    def _read_format(self, frame: av.VideoFrame) -> None:
        name, deep, stated = frame.format.name, self.dtype == np.uint16, self.stated
        if name.startswith("bayer"):
            raise self._refuse_bayer()
        if frame.color_trc in HIGH_DYNAMIC_RANGE:
            raise InputError(
                f"{self.path} is encoded for high dynamic range (PQ or HLG); "
                "convert it to ordinary video."
            )
        self._pixel_format = "gray16le" if deep else "gray"
        is_grey = name.startswith(("gray", "ya", "mono"))
        if name == "pal8":
            lookup = lookup_for(frame.to_ndarray()[1][:, 1:])
            is_grey = lookup is None or len(lookup) == 1
            self._pixel_format = name if lookup is None else "rgb24"  # to grey, it would round
        elif is_grey and frame.color_range == LIMITED_RANGE:  # FFmpeg stretches only colour
            stated.black, stated.white = (level * (256 if deep else 1) for level in (16, 235))
        if not is_grey:
            self._as_colour()
            self.is_encoded, self._pixel_format = True, "rgb48le" if deep else "rgb24"
        stated.bits, stated.gamma = 8 * self.dtype.itemsize, GAMMAS.get(frame.color_trc)
        stated.pixel_aspect = ratio(self._stream.sample_aspect_ratio, 1)
        if matrix := frame.side_data.get("DISPLAYMATRIX"):
            self.orientation = orientation_of_matrix(np.frombuffer(bytes(matrix), np.int32))

    def _drop_broken_end(self) -> None:
        for _ in range(MOST_UNDECODABLE):
            with suppress(av.FFmpegError, StopIteration):
                self._read_page(self.pages - 1)
                break
            self.pages, self._next = self.pages - 1, self.pages
        self.notes.append(
            f"{self.path.name} was cut short, so only its first {self.pages} frames are read."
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
        pixels = next(self._frames).to_ndarray(format=self._pixel_format)
        counts = pixels[0] if self._pixel_format == "pal8" else pixels
        return np.atleast_3d(np.asarray(counts, self.dtype)).transpose(2, 0, 1)[
            : self.planes_per_page
        ]

    def _with_palette(self, packet: "av.Packet[Any]") -> "av.Packet[Any]":
        """FFmpeg hands over each palette only the first time that it passes it."""
        if earlier := bisect_right(self._palettes, packet.dts or 0, key=lambda entry: entry[0]):
            packet.set_sidedata(self._palettes[earlier - 1][1])
        return packet

    def _decode_from(self, key: int, first: int | None) -> None:
        self._video.seek(key, stream=self._stream)
        packets = chain(map(self._with_palette, self._packets()), [None])
        frames = (frame for packet in packets for frame in self._stream.decode(packet))
        self._frames = (f for f in frames if first is None or f.pts is None or f.pts >= first)
