"""TIFF: plain, BigTIFF, ImageJ, OME and Micro-Manager, compressed or gzipped."""

import gzip
import logging
import struct
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

import numpy as np
import tifffile

from icmos_app.errors import InputError
from icmos_app.readers.base import Planes, Stack, axes_doubt

LARGEST_UNZIPPED_BYTES = 2**32 + 2**28  # Micro-Manager splits its stacks at 4 GiB
MICRO_MANAGER_TAG = 51123

# It logs damage and carries on. We check for damage ourselves, and report it in one line.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def is_whole(page: tifffile.TiffPage | tifffile.TiffFrame) -> bool:
    extents = list(zip(page.dataoffsets, page.databytecounts, strict=True))
    return bool(extents) and max(map(sum, extents)) <= page.parent.filehandle.size


class TiffStack(Stack):
    format = "TIFF"

    def _open(self, opened: ExitStack) -> None:
        path = self._unzipped(opened) if self.path.suffix.lower() == ".gz" else self.path
        # Its metadata may name other files; only this one is read.
        file = self._file = opened.enter_context(tifffile.TiffFile(path, _multifile=False))
        first = file.pages.first
        self._describe(first.imagelength, first.imagewidth, np.dtype(first.dtype or object))
        self._read_samples(first)
        self._read_marks(first.description)
        self.pages = self._count_whole_pages()
        series = file.series[0]
        # ImageJ describes only the first page of a large stack; the rest follow it directly.
        self._run_start = series.dataoffset if series.is_truncated else None
        if self._run_start is not None:
            self.pages = series.size // first.size
            if self._run_start + series.nbytes > file.filehandle.size:
                raise EOFError
        elif (
            not file.is_micromanager and (file.imagej_metadata or {}).get("images", 0) > self.count
        ):
            raise EOFError

        axes = [
            (axis, n)
            for axis, n in zip(series.axes, series.shape, strict=True)
            if axis not in "YXS"
        ]
        self.doubt = axes_doubt([*axes, ("S", self.planes_per_page)])
        long = [axis for axis, n in axes if n > 1]
        self.is_tangled = "C" in long[:-1]
        if file.ome_metadata:
            self._read_ome(file.ome_metadata, len(file.series))
        camera = first.tags.valueof(MICRO_MANAGER_TAG) or {}
        stated = int(camera.get("BitDepth", first.bitspersample))
        self.bits = stated if self.dtype.kind == "u" and 0 < stated < 16 else None

    def _read_samples(self, first: tifffile.TiffPage) -> None:
        inverted = first.photometric == tifffile.PHOTOMETRIC.MINISWHITE
        indexed = first.photometric == tifffile.PHOTOMETRIC.PALETTE and not self._file.is_imagej
        if inverted or indexed:
            raise InputError(
                f"{self.path} is inverted or uses a palette; save it as plain grey or RGB."
            )
        # tifffile stores a stack of three or four planes as one planar page, so that is no picture.
        if first.planarconfig == tifffile.PLANARCONFIG.SEPARATE:
            self.planes_per_page = first.samplesperpixel
        elif first.samplesperpixel >= 3:
            self._as_colour()

    def _read_ome(self, xml: str, images: int) -> None:
        root = ElementTree.fromstring(xml)
        self._read_marks(root.findtext(".//{*}Description"))
        pixels = root.find(".//{*}Pixels")
        channels = pixels.findall("{*}Channel") if pixels is not None else []
        self.channel_names = [channel.get("Name", "") for channel in channels]
        if images > 1 and self._file.series[0].size < self.count * self.height * self.width:
            self.doubt = f"it holds {images} separate series"

    def _unzipped(self, opened: ExitStack) -> Path:
        path = Path(opened.enter_context(TemporaryDirectory()), self.path.stem)
        with gzip.open(self.path) as zipped, path.open("wb") as plain:
            while chunk := zipped.read(2**22):
                plain.write(chunk)
                if plain.tell() > LARGEST_UNZIPPED_BYTES:
                    raise InputError(f"{self.path} unpacks to over 4 GiB; unpack it first.")
        return path

    def _count_whole_pages(self) -> int:
        file, first = self._file, self._file.pages.first
        for number, page in enumerate(file.pages, start=1):
            if not is_whole(page):
                raise EOFError
            if (page.shape, page.dtype) != (first.shape, first.dtype):
                raise InputError(
                    f"Page {number} of {self.path} differs in size or type from page 1."
                )
        file.filehandle.seek(file.pages.next_page_offset or 0)
        if any(struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))):
            raise EOFError  # the last page that can be found points to another
        return len(file.pages)

    def _read_page(self, number: int) -> Planes:
        first = self._file.pages.first
        if self._run_start is None:
            pixels = self._file.pages[number].asarray()
        else:
            stored = self.dtype.newbyteorder(self._file.byteorder)
            offset = self._run_start + number * first.nbytes
            pixels = self._file.filehandle.read_array(stored, first.size, offset)
        # `shaped` is (separate samples, depth, height, width, interleaved samples).
        return np.moveaxis(pixels.reshape(first.shaped), -1, 0)
