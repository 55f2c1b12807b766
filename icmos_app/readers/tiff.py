"""TIFF: plain, BigTIFF, ImageJ, OME and Micro-Manager, in one file or several."""

import json
import logging
import math
import struct
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from icmos_app.errors import InputError
from icmos_app.readers import imagej, micro_manager
from icmos_app.readers.base import Planes, Stack
from icmos_app.readers.colour_profile import gamma_of_profile
from icmos_app.readers.containers import OpenFiles, unzipped
from icmos_app.readers.entries import bits_of_maximum, ratio
from icmos_app.readers.ome import OmeImage, Page
from icmos_app.readers.plane_table import PlaneTable, from_shape
from icmos_app.readers.tiff_colour import TiffColour
from icmos_app.readers.tiff_parts import parts_of, possible_part

MICRO_MANAGER_TAG = 51123

# It logs damage and carries on. We check for damage ourselves, and report it in one line.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def is_whole(page: tifffile.TiffPage | tifffile.TiffFrame) -> bool:
    extents = list(zip(page.dataoffsets, page.databytecounts, strict=True))
    return bool(extents) and max(map(sum, extents)) <= page.parent.filehandle.size


def _full_size(page: tifffile.TiffPage | tifffile.TiffFrame) -> Any:
    """Some programs put the thumbnail first, and hang the picture from it."""
    if page.subifds and page.aspage().is_reduced:
        return next((sub for sub in page.pages or () if not sub.aspage().is_reduced), page)
    return page


class TiffStack(Stack):
    format = "TIFF"

    def _open(self, opened: ExitStack) -> None:
        # tifffile would open the other files of a recording only to put zeros for a missing one.
        self._tiffs = OpenFiles(
            lambda path: tifffile.TiffFile(unzipped(path, opened), _multifile=False), opened
        )
        self._run_start: int | None = None
        self._image_tags: dict[Page, micro_manager.ImageTags] = {}
        self.files = parts_of(self.path, self._tiffs[self.path].is_micromanager)
        self._pages = [page for path in self.files for page in self._list_pages(path)]
        self.pages = len(self._pages)
        path, number = self._pages[0]
        file = self._tiffs[path]
        self._first = _full_size(file.pages[number]).aspage()
        self._read_tags(self._first)
        self._read_metadata(file)
        if len(self.files) > 1:
            self.notes.append(f"The recording is split over {len(self.files)} files; all are read.")
        elif self.pages > 1 and not self.stated.is_ours and (other := possible_part(self.path)):
            self.neighbour_note = (
                f"Only {self.path.name} is read. If {other.name} is part of the same recording, "
                "open a folder that holds just its parts."
            )
            self.notes.append(self.neighbour_note)

    def _read_metadata(self, file: tifffile.TiffFile) -> None:
        """Each program's own, with the fullest last."""
        from_imagej, xml = file.imagej_metadata or {}, file.ome_metadata
        summary = (file.micromanager_metadata or {}).get("Summary", {})
        if not self._image_tags and self.pages == 1:  # where separate images keep them
            with suppress(ValueError, AttributeError, TypeError):
                info = json.loads(from_imagej.get("Info", ""))
                self._image_tags[self._pages[0]] = micro_manager.ImageTags.of(info)
        is_placed = any(tags.place for tags in self._image_tags.values())
        follows_thumbnail = self._first.index or self._first.is_subifd
        if not (xml or is_placed or len(self.files) > 1 or follows_thumbnail):
            self._read_series(file)
        imagej.describe(self, from_imagej)
        if xml:
            self._read_ome(OmeImage(xml, self._pages[0][0], self.pages))
        if self._image_tags.keys() >= set(self._pages) and len(self._pages) == self.pages:
            micro_manager.describe(self, [self._image_tags[page] for page in self._pages], summary)

    def _list_pages(self, path: Path) -> list[Page]:
        """All but its thumbnails. Each is checked, and its Micro-Manager tags are gathered."""
        file, kinds = self._tiffs[path], []
        for number, page in enumerate(map(_full_size, file.pages)):
            if not is_whole(page) or (key := page.keyframe) is None:
                raise EOFError
            self._check_size(key.imagelength, key.imagewidth)
            is_picture = not (key.is_reduced or key.is_mask)
            kinds.append((is_picture, key.imagelength * key.imagewidth, key.shape, key.dtype))
            if file.is_micromanager:
                tags = page.aspage().tags.valueof(MICRO_MANAGER_TAG) or {}
                self._image_tags[path, number] = micro_manager.ImageTags.of(tags)
        file.filehandle.seek(file.pages.next_page_offset or 0)
        if any(struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))):
            raise EOFError  # the last page that can be found points to another
        counts = Counter(kinds)
        main = max(counts, key=lambda kind: (kind[0], counts[kind], kind[1]))
        others = [n for n, kind in enumerate(kinds) if kind != main and kind[0] == main[0]]
        # Not every program marks its thumbnail as one.
        if others in ([0], [len(kinds) - 1]) and 4 * kinds[others[0]][1] <= main[1]:
            self.notes.append(f"Taking page {others[0] + 1} of {path.name} for a thumbnail.")
        elif others:
            raise InputError(
                f"Page {others[0] + 1} of {path} differs in size or type "
                f"from page {kinds.index(main) + 1}."
            )
        return [(path, number) for number, kind in enumerate(kinds) if kind == main]

    def _read_tags(self, first: tifffile.TiffPage) -> None:
        self._describe(first.imagelength, first.imagewidth, np.dtype(first.dtype or object))
        self._colour, stated, value = TiffColour(first, self.path), self.stated, first.tags.valueof
        self.planes_per_page = self._colour.planes
        if self._colour.is_colour:
            self._as_colour()
        self.read_marks(first.description)
        if not self._colour.has_palette:
            is_packed = self.dtype.kind == "u" and first.bitspersample % 8
            maximum = np.max(value("MaxSampleValue", value("SMaxSampleValue", 0)))
            stated.bits = first.bitspersample if is_packed else bits_of_maximum(maximum)
        zero = imagej.stored_zero(first.parent.imagej_metadata or {})
        self._is_offset = zero == imagej.SIGNED_ZERO and self.dtype == np.uint16
        if self._is_offset:  # which is how ImageJ stores signed counts
            self.dtype = np.dtype(np.int16)
        elif zero is not None:
            stated.black = zero
        stated.gamma = gamma_of_profile(first.iccprofile)
        across, down = (ratio(*value(f"{axis}Resolution", (0, 0))[:2]) for axis in "XY")
        stated.pixel_aspect = ratio(down, across)
        self.orientation = int(value("Orientation", 1))

    def _read_series(self, file: tifffile.TiffFile) -> None:
        """The axes that ImageJ, tifffile or a microscope's program gave the pages."""
        first = self._first
        if (text := first.shaped_description) and self.pages > 1:
            shape = json.loads(text)["shape"] if text.startswith("{") else ()
            # Written a piece at a time, each piece is a series, and tifffile is slow to list those.
            if math.prod(shape) < self.pages * first.size:
                return
        series = file.series[0]
        # ImageJ describes only the first page of a large stack; the rest follow it directly.
        if series.is_truncated and series.dataoffset is not None:
            self._run_start, self.pages = series.dataoffset, series.size // first.size
            if self._run_start + series.nbytes > file.filehandle.size:
                raise EOFError
        elif (
            not file.is_micromanager and (file.imagej_metadata or {}).get("images", 0) > self.count
        ):
            raise EOFError
        outer = max(n for n in range(series.ndim) if math.prod(series.shape[n:]) >= first.size)
        if math.prod(series.shape[:outer]) == self.pages:
            self.table = from_shape(series.axes[:outer], series.shape[:outer])

    def _read_ome(self, image: OmeImage) -> None:
        image.describe(self)
        if not image.planes.keys() >= set(self._pages):
            if image.images > 1:
                self.table = PlaneTable(doubt=f"it holds {image.images} separate series")
            elif image.planes and len(self.files) == 1:
                self.table = PlaneTable(doubt="it has more pages than its OME metadata lists")
            return
        listed = dict.fromkeys(path for path, _ in image.planes)
        known, self.files = set(self.files), [path for path in listed if path.is_file()]
        more = (page for path in self.files if path not in known for page in self._list_pages(path))
        found = {*self._pages, *more}
        self._pages = [page for page in image.planes if page in found]
        self.pages = len(self._pages)
        image.place(self, self._pages)
        if absent := len(image.planes) - self.pages:
            missing = next((path for path in listed if not path.is_file()), None)
            cause = f", as {missing.name} is missing" if missing else ""
            self.notes.append(
                f"{absent} of the planes that {self.path.name} lists are not there{cause}."
            )

    def _read_page(self, number: int) -> Planes:
        first = self._first
        if self._run_start is None:
            path, index = self._pages[number]
            page = _full_size(self._tiffs[path].pages[index])
            if (page.shape, page.dtype) != (first.shape, first.dtype):
                raise InputError(f"{path} differs in size or type from {self.path.name}.")
            pixels: Any = page.asarray()
        else:
            file = self._tiffs[self.path]
            stored = np.dtype(first.dtype).newbyteorder(file.byteorder)
            pixels = file.filehandle.read_array(
                stored, first.size, self._run_start + number * first.nbytes
            )
        if self._is_offset:
            pixels = pixels.astype(np.int32) - imagej.SIGNED_ZERO
        # `shaped` is (separate samples, depth, height, width, interleaved samples).
        samples = np.moveaxis(pixels.reshape(first.shaped), -1, 0)
        return self._colour.convert(samples.reshape(-1, first.imagelength, first.imagewidth))
