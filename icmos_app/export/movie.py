"""Writes H.264 in MP4, with each frame at its true time."""

import json
from collections.abc import Mapping
from fractions import Fraction
from typing import BinaryIO

import av
import numpy as np

from icmos_app.export.render import Bgra

TICK = Fraction(1, 90_000)
BT601, BT709, SRGB = 6, 1, 13  # FFmpeg's numbers for the matrix, primaries and curve


class Movie:
    def __init__(self, file: BinaryIO, facts: Mapping[str, object], live: bool = False) -> None:
        """A `live` one is cheap to encode, and written in pieces that survive a kill."""
        pieces = {
            "movflags": "empty_moov+default_base_moof",
            "frag_duration": "1000000",
            "flush_packets": "1",
        }
        self._container = av.open(file, "w", format="mp4", options=pieces if live else {})
        self._container.metadata["comment"] = json.dumps(facts)
        options = {
            "preset": "ultrafast" if live else "superfast",
            "tune": "zerolatency",
            "crf": "18",
        }
        self._stream = self._container.add_stream("libx264", options=options)
        self._first_ns: int | None = None
        self._tick, self._interval = -1, round(0.1 / TICK)

    def write(self, image: Bgra, time_ns: int) -> None:
        height, width, _ = image.shape
        if height % 2 or width % 2:  # players want even sides
            image = np.pad(image, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
        if self._first_ns is None:
            self._first_ns, codec = time_ns, self._stream.codec_context
            codec.height, codec.width, _ = image.shape
            codec.pix_fmt, codec.time_base, codec.gop_size = "yuv420p", TICK, 30
            codec.colorspace, codec.color_primaries, codec.color_trc = BT601, BT709, SRGB
            self._stream.time_base = TICK
        tick = round(Fraction(time_ns - self._first_ns, 10**9) / TICK)
        if self._tick >= 0:
            # The computer's clock may be set back in the middle of a recording.
            self._interval = tick - self._tick if tick > self._tick else self._interval
            self._first_ns += round((tick - self._tick - self._interval) * TICK * 10**9)
            tick = self._tick + self._interval
        frame = av.VideoFrame.from_ndarray(image, "bgra")
        frame.pts, frame.time_base, self._tick = tick, TICK, tick
        self._send(frame)

    def close(self) -> None:
        with self._container:
            if self._first_ns is not None:
                self._send(None)

    def _send(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._interval  # or the last frame would be shown for no time
            self._container.mux(packet)
