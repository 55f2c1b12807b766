"""A short simulated recording, in memory and in each format that icmos reads."""

import time
from collections.abc import Generator, Sequence
from dataclasses import replace
from itertools import count, cycle, islice
from pathlib import Path
from threading import Event

import cv2
import numpy as np
import tifffile
from numpy.typing import NDArray

from icmos_app.readers import NDTIFF_INDEX
from icmos_app.session.format import Manifest
from icmos_app.session.writer import SessionWriter
from icmos_app.sources import SENSOR_FIELDS_PER_S
from icmos_drivers.field import Colour, Field
from icmos_drivers.simulated.scene import Scene
from icmos_drivers.simulated.tube import LEVELS, Tube

STORED_CYCLES = 8
LUX = 1e-2


def sif_header(shape: tuple[int, ...], microseconds: Sequence[int] = ()) -> bytes:
    """The least that sif_parser reads, since no library writes SIF."""
    pages, height, width = shape
    pixels = height * width
    lines = [
        "Andor Technology Multi-Channel File",
        "65538 1",
        f"65558 0 0 1 0 -20 {' ' * 10}0 0.01 0.01 0.01 1 \0 0.01 1e-06 0 1 0 0 0 0 {'0 ' * 18}",
        "Simulated",
        f"{width} {height} 1\n- \n65538 1\n-\n65538 {' ' * 8}0 0",
        *"00000",
        "65539 0 1 0 0",
        *"000000",
        f"1\nx1\nc1\ny65541 1 {height} {width} 1 {pages} 1 {pages * pixels} {pixels}",
        f"65538 1 {height} {width} 1 1 1 0",
        *map(str, microseconds or [0] * pages),
        "0\n",
    ]
    return "\n".join(lines).encode()


def write_ndtiff(folder: Path, fields: NDArray[np.uint16]) -> None:
    """The library's `NDTiffDataset` cannot write pictures that are smaller than a file's buffer."""
    from ndtiff.ndtiff_file import SingleNDTiffWriter

    folder.mkdir()
    writer = SingleNDTiffWriter(str(folder), "NDTiffStack.tif", {})
    with (folder / NDTIFF_INDEX).open("wb") as index:
        for number, plane in enumerate(fields):
            place = frozenset({"time": number // 3, "channel": "RGB"[number % 3]}.items())
            index.write(writer.write_image(place, plane, {}).as_byte_buffer().getvalue())
    writer.finished_writing()


class Samples:
    def __init__(self, size: tuple[int, int]) -> None:
        self._scene, self._tube, self._counters = Scene(*size), Tube(seed=0), count()
        self.stored = [field for _ in range(STORED_CYCLES) for field in self.simulate()]

    def simulate(self) -> list[Field]:
        fields = []
        for colour, counter in zip(Colour, self._counters, strict=False):
            pixels = self._tube.expose(
                self._scene.plane(colour, counter / SENSOR_FIELDS_PER_S), LUX
            )
            fields.append(Field(pixels, colour, counter, LEVELS, time.perf_counter()))
        return fields

    def looped(self, fields: int | None) -> Generator[Field, None, None]:
        for counter, field in enumerate(islice(cycle(self.stored), fields)):
            yield replace(field, counter=counter, time_ns=counter * 10**9 // SENSOR_FIELDS_PER_S)

    def at_sensor_rate(self, stop: Event) -> Generator[Field, None, None]:
        started_s = time.perf_counter()
        for field in self.looped(None):
            if stop.wait(started_s + field.counter / SENSOR_FIELDS_PER_S - time.perf_counter()):
                return
            yield replace(field, arrived_s=time.perf_counter())

    def write_session(self, folder: Path, frames: int) -> None:
        writer = SessionWriter(
            folder, Manifest(software="icmos", started_ns=0, simulated=True, source="benchmark")
        )
        for field in self.looped(3 * frames):
            writer.write(field)
        writer.close()

    def write_foreign(self, folder: Path) -> dict[str, Path]:
        from astropy.io import fits
        from spexread.structdef import EnumDataType, SPEInfoHeader

        from icmos_app.readers import ser

        stack = np.stack([field.pixels for field in self.stored])
        pages, height, width = stack.shape
        paths = {
            kind: folder / f"fields.{kind.lower()}"
            for kind in ("TIFF", "FITS", "NPY", "SER", "SIF", "SPE")
        }
        tifffile.imwrite(paths["TIFF"], stack, photometric="minisblack")
        fits.writeto(paths["FITS"], stack)
        np.save(paths["NPY"], stack)
        ser_header = ser.HEADER.pack(
            b"LUCAM-RECORDER", 0, ser.MONO, 0, width, height, 16, pages, 0, 0
        )
        spe_header = SPEInfoHeader(
            xdim=width, ydim=height, NumFrames=pages, datatype=EnumDataType.uint16.value
        )
        for kind, header in (("SER", ser_header), ("SPE", spe_header)):
            paths[kind].write_bytes(bytes(header) + stack.tobytes())
        paths["SIF"].write_bytes(sif_header(stack.shape) + stack.astype("<f4").tobytes())
        paths["packed FITS"] = folder / "fields.fits.fz"
        fits.CompImageHDU(stack).writeto(paths["packed FITS"])
        paths["NDTiff"] = folder / "ndtiff"
        write_ndtiff(paths["NDTiff"], stack)
        paths["PNG folder"] = folder / "fields"
        paths["PNG folder"].mkdir()
        for number, plane in enumerate(stack):
            cv2.imencode(".png", plane)[1].tofile(paths["PNG folder"] / f"{number}.png")
        return paths
