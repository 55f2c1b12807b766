"""Each kind of export, as a function that takes one frame after another."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import tifffile

from icmos_app.errors import InputError
from icmos_app.export.render import Bgra, display_pixels, linear_picture, render, stamped
from icmos_app.files.output import FRAME_NAME, new_file, new_folder, wants_folder
from icmos_app.pipeline.display import View
from icmos_app.pipeline.frame import Frame
from icmos_app.pipeline.pixels import to_16_bit

Write = Callable[[Frame], None]

CLASSIC_TIFF_BYTES = 2**32 - 2**25
PAGE_OVERHEAD_BYTES = 512


@dataclass(frozen=True, slots=True)
class Target:
    path: Path
    force: bool
    view: View
    brighten: bool
    frames: int
    height: int
    width: int  # of the source
    facts: Mapping[str, object]
    grey: bool

    def gain(self, frame: Frame) -> float:
        return frame.brightening if self.brighten else 1.0

    def render(self, frame: Frame) -> Bgra:
        return render(frame, self.view, self.gain(frame), bool(self.facts["simulated"]))

    def render_still(self, frame: Frame) -> Bgra:
        """Frames from other programs' files are data to measure, so no label covers them."""
        if self.facts["simulated"] is None:
            return stamped(display_pixels(frame, self.view, self.gain(frame)), "")
        return self.render(frame)


@contextmanager
def _tiff(target: Target) -> Iterator[Write]:
    height, width = target.height, target.width * (2 if target.view is View.SPLIT else 1)
    samples = 1 if target.grey else 3
    page_bytes = 2 * samples * height * width + PAGE_OVERHEAD_BYTES
    big, description = target.frames * page_bytes > CLASSIC_TIFF_BYTES, None
    metadata: dict[str, object] | None = dict(target.facts)
    if ".ome." in target.path.name.lower():
        ome = tifffile.OmeXml()
        axes, stored = (
            "TYX" if target.grey else "TYXS",
            (target.frames, 1, 1, height, width, samples),
        )
        shape = (target.frames, height, width, samples)[: len(axes)]
        ome.addimage("uint16", shape, stored, axes=axes, Description=json.dumps(target.facts))
        description, metadata = ome.tostring(declaration=True), None
    with (
        new_file(target.path, target.force) as scratch,
        tifffile.TiffWriter(scratch, bigtiff=big) as writer,
    ):

        def write(frame: Frame) -> None:
            page = to_16_bit(linear_picture(frame, target.view), frame.colour)
            writer.write(
                page[..., 1] if target.grey else page,
                photometric="minisblack" if target.grey else "rgb",
                contiguous=True,
                description=description,
                metadata=metadata,
            )

        yield write


@contextmanager
def _mp4(target: Target) -> Iterator[Write]:
    from icmos_app.export.movie import Movie  # FFmpeg is slow to load

    with (
        new_file(target.path, target.force) as scratch,
        scratch.open("wb") as file,
        closing(Movie(file, target.facts)) as movie,
    ):
        yield lambda frame: movie.write(target.render(frame), frame.raw.time_ns)


@contextmanager
def _pngs(target: Target) -> Iterator[Write]:
    from icmos_app.export.still import save_png

    numbers, single = count(1), is_snapshot(target.path)
    with (new_file if single else new_folder)(target.path, target.force) as scratch:

        def write(frame: Frame) -> None:
            path = scratch if single else scratch / FRAME_NAME.format(next(numbers))
            save_png(
                path,
                target.render_still(frame),
                frame,
                {**target.facts, "brightness": target.gain(frame)},
            )

        yield write


def is_snapshot(path: Path) -> bool:
    return path.suffix.lower() == ".png" and not wants_folder(path)


def sink_for(path: Path) -> Callable[[Target], AbstractContextManager[Write]]:
    sinks = {".tif": _tiff, ".tiff": _tiff, ".mp4": _mp4, ".png": _pngs}
    if wants_folder(path):
        return _pngs
    if path.suffix.lower() not in sinks:
        raise InputError(
            "The output must be a .tif, .ome.tif, .mp4 or .png file, "
            f"or a folder with no suffix for PNG frames, not {path}."
        )
    return sinks[path.suffix.lower()]
