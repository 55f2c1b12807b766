"""NDTiff, from Micro-Manager and Pycro-Manager: TIFF files with an index beside them."""

import warnings
from contextlib import ExitStack
from functools import partial

import numpy as np
import tifffile
from ndtiff.ndtiff_file import SingleNDTiffReader
from ndtiff.ndtiff_index import read_ndtiff_index

from icmos_app.errors import InputError
from icmos_app.readers import NDTIFF_INDEX, micro_manager
from icmos_app.readers.base import Planes, Stack
from icmos_app.readers.containers import OpenFiles, sibling


class NDTiffStack(Stack):
    """The library's `Dataset` prints as it opens, and fails if any other TIFF is in the folder."""

    format = "NDTiff"

    def _open(self, opened: ExitStack) -> None:
        index = self.path / NDTIFF_INDEX
        with warnings.catch_warnings(action="ignore"):  # of the padding that a crash leaves
            entries = read_ndtiff_index(index.read_bytes(), verbose=False)
        self._entries, self.pages = list(entries.values()), len(entries)
        self._paths = {entry.filename: sibling(index, entry.filename) for entry in self._entries}
        self.files = [*self._paths.values(), index]
        if missing := next((path for path in self.files if not path.is_file()), None):
            raise InputError(f"{missing} is missing, though {NDTIFF_INDEX} lists it.")
        sizes = {name: path.stat().st_size for name, path in self._paths.items()}
        self._readers = OpenFiles(partial(SingleNDTiffReader, summary_md={}), opened)

        first, images = self._entries[0], []
        self._describe(
            first.image_height, first.image_width, np.dtype(f"u{first.get_byte_depth()}")
        )
        if first.is_rgb():
            self._as_colour()
        for place, entry in entries.items():
            if any(
                entry[key] != first[key] for key in ("image_height", "image_width", "pixel_type")
            ):
                raise InputError(f"The images in {self.path} differ in size or type.")
            if entry.metadata_offset + entry.metadata_length > sizes[entry.filename]:
                raise EOFError
            tags = self._readers[self._paths[entry.filename]].read_metadata(entry)
            images.append(micro_manager.ImageTags.of(tags, dict(place)))
        self.stated.bits = first.get_bit_depth()
        with self.files[0].open("rb") as file:
            header = tifffile.read_micromanager_metadata(file, {"Summary"})
        micro_manager.describe(self, images, header.get("Summary", {}))

    def _read_page(self, number: int) -> Planes:
        entry = self._entries[number]
        pixels = self._readers[self._paths[entry.filename]].read_image(entry)
        return np.atleast_3d(pixels).transpose(2, 0, 1)
