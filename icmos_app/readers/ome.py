"""OME-XML: which file and page holds each plane, and what is known of it."""

import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import tifffile

from icmos_app.readers.base import Stack
from icmos_app.readers.colour_names import colours_of, colours_shown, say_nothing
from icmos_app.readers.containers import sibling
from icmos_app.readers.entries import finite, nanoseconds, ratio
from icmos_app.readers.plane_table import MOST_PAGES, from_places

UNITS_S = {"ns": 1e-9, "\N{MICRO SIGN}s": 1e-6, "ms": 1e-3, "min": 60, "h": 3600}

Page = tuple[Path, int]


class OmeImage:
    """The first image that has pages in one file, with its pages in any other.

    tifffile's own series has no names or times, and fills a missing file's planes with zeros.
    """

    def __init__(self, xml: str, path: Path, pages: int) -> None:
        """`pages` is how many `path` holds."""
        root = ElementTree.fromstring(xml)
        self._path, self._uuid = path, root.get("UUID")
        if (pointer := root.find("{*}BinaryOnly")) is not None:
            root = _read_companion(sibling(path, pointer.attrib["MetadataFile"]))
        names = {uuid.get("FileName") for uuid in root.iterfind(".//{*}TiffData/{*}UUID")}
        self._only_name = names.pop() if len(names) == 1 else None  # whatever it is called now
        images = [
            image
            for image in root.iterfind("{*}Image")
            if any(self._file_of(data) == path for data in image.iterfind("{*}Pixels/{*}TiffData"))
        ]
        self.images = len(images)
        image = images[0] if images else Element("Image")
        self._description = image.findtext("{*}Description")
        self._pixels = next(image.iterfind("{*}Pixels"), Element("Pixels"))
        self._channels = self._pixels.findall("{*}Channel")
        self._axes = self._pixels.get("DimensionOrder", "XYCZT")[:1:-1]
        samples = int(self._channels[0].get("SamplesPerPixel", 1)) if self._channels else 1
        sizes = {axis: int(self._pixels.get(f"Size{axis}", 1)) for axis in self._axes}
        self._shape = [max(1, n // samples) if axis == "C" else n for axis, n in sizes.items()]
        if math.prod(self._shape) > MOST_PAGES:
            raise ValueError
        self.planes = dict(self._list_planes(pages))

    def _file_of(self, data: Element) -> Path:
        uuid = data.find("{*}UUID")
        if (
            uuid is None
            or uuid.get("FileName") in (None, self._only_name)
            or (self._uuid and uuid.text == self._uuid)
        ):
            return self._path
        return sibling(self._path, uuid.attrib["FileName"])

    def _list_planes(self, pages: int) -> Iterator[tuple[Page, int]]:
        """Each page, with its place among all the planes."""
        room = total = math.prod(self._shape)
        for data in self._pixels.iterfind("{*}TiffData"):
            file, start = self._file_of(data), int(data.get("IFD", 0))
            first = [int(data.get(f"First{axis}", 0)) for axis in self._axes]
            place = int(np.ravel_multi_index(first, self._shape))
            count = int(
                data.get("PlaneCount", data.get("NumPlanes", 1 if "IFD" in data.attrib else pages))
            )
            count = max(0, min(count, total - place, room))
            room -= count
            yield from (((file, start + n), place + n) for n in range(count))

    def describe(self, stack: Stack) -> None:
        """Set what is stated of the pixels."""
        pixels, stated = self._pixels, stack.stated
        stack.read_marks(self._description)
        stated.bits = int(finite(pixels.get("SignificantBits")) or 0) or stated.bits
        if pixels.get("PhysicalSizeXUnit") == pixels.get("PhysicalSizeYUnit"):
            sides = pixels.get("PhysicalSizeX"), pixels.get("PhysicalSizeY")
            stated.pixel_aspect = ratio(*sides) or stated.pixel_aspect
        stated.interval_s = _seconds(pixels, "TimeIncrement")

    def place(self, stack: Stack, pages: list[Page]) -> None:
        """Set the table and the times of a stack that has these pages."""
        pixels = self._pixels
        places = np.unravel_index([self.planes[page] for page in pages], self._shape)
        names = [channel.get("Name", "") for channel in self._channels]
        bands = [f"{finite(c.get('EmissionWavelength')) or 0:.0f} nm" for c in self._channels]
        if say_nothing(names) and colours_of(bands):
            names = bands
        tints = [(int(c.get("Color", -1)) % 2**32).to_bytes(4)[:3] for c in self._channels]
        table = from_places(list(zip(self._axes, places, strict=True)), names)
        stack.table = replace(table, shown_as=colours_shown(tints))
        seconds = {
            tuple(int(plane.get(f"The{axis}", 0)) for axis in self._axes): _seconds(plane, "DeltaT")
            for plane in pixels.iterfind("{*}Plane")
        }
        stack.times_ns = nanoseconds([seconds.get(place) for place in zip(*places, strict=True)])


def _read_companion(path: Path) -> Element:
    """Without it, the pages are those of a plain TIFF."""
    if not path.is_file():
        return Element("OME")
    is_tiff = path.suffix.lower() in (".tif", ".tiff", ".btf")
    return ElementTree.fromstring(
        (tifffile.tiffcomment(path) or "") if is_tiff else path.read_bytes()
    )


def _seconds(element: Element, name: str) -> float | None:
    value = finite(element.get(name))
    return None if value is None else value * UNITS_S.get(element.get(f"{name}Unit", "s"), 1)
