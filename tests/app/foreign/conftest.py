"""One small scene, and the means to save it as other programs do and to read it back."""

import struct
from types import SimpleNamespace

import av
import numpy as np
import pytest

from icmos_app.files.opening import open_reel
from icmos_app.files.options import ImportOptions
from icmos_app.pipeline.assemble import Assembler

UNIX_TICKS = 621_355_968_000_000_000


@pytest.fixture
def scene():
    """(3, 48, 64): red, green and blue patches on top, a bar and black below, and grey between."""
    light = np.full((3, 48, 64), 0.25)
    for colour in range(3):
        light[:, :16, 20 * colour : 20 * colour + 20] = 0.1
        light[colour, :16, 20 * colour : 20 * colour + 20] = 0.8
    light[:, 32:, :32], light[:, 32:, 48:] = 0.9, 0
    return light


@pytest.fixture
def fields(scene):
    """A 12-bit field of the scene for each of some letters."""
    return lambda letters="RGB" * 4: np.rint(
        4095 * scene[["RGB".index(c) for c in letters]]
    ).astype(np.uint16)


@pytest.fixture
def read():
    def raw_frames(path, **options):
        notes = []
        with open_reel(path, ImportOptions(**options), notes.append) as reel:
            cycles = list(filter(None, map(Assembler().add, reel.fields_of(reel.cycles()))))
        return SimpleNamespace(
            frames=np.array([cycle.fields for cycle in cycles]),
            verified=[cycle.last.verified for cycle in cycles],
            notes=" ".join(notes),
            levels=reel.levels,
            table=reel.table,
        )

    return raw_frames


@pytest.fixture
def shows(read, scene):
    """Checks that a file gives so many frames, each of them the scene."""

    def check(path, frames=4, within=0.003, **options):
        result = read(path, **options)
        assert result.frames.shape == (frames, *scene.shape)
        assert np.abs(result.frames - scene).max() < within
        return result

    return check


@pytest.fixture
def ser(tmp_path):
    def write(planes, ms=(), bits=12, flag=0, stored="<u2", mark=b"LUCAM-RECORDER", count=None):
        pages, height, width = planes.shape
        count = pages if count is None else count
        header = struct.pack("<14s7i120x2q", mark, 0, 0, flag, width, height, bits, count, 0, 0)
        ticks = UNIX_TICKS + np.rint(1e4 * np.array(ms)).astype("<i8")
        (path := tmp_path / "a.ser").write_bytes(
            header + planes.astype(stored).tobytes() + ticks.tobytes()
        )
        return path

    return write


@pytest.fixture
def video(tmp_path):
    def write(name, frames, codec="ffv1", rate=30, steps=None, options=None, prepare=None):
        """`frames` are PyAV's, and `prepare` gets the stream."""
        with av.open(tmp_path / name, "w", options=options or {}) as file:
            first = frames[0]
            stream = file.add_stream(
                codec, rate, width=first.width, height=first.height, pix_fmt=first.format.name
            )
            if prepare:
                prepare(stream)
            for step, frame in zip(steps or range(len(frames)), frames, strict=True):
                frame.pts = step
                file.mux(stream.encode(frame))
            file.mux(stream.encode())
        return tmp_path / name

    return write
