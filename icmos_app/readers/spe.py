"""Princeton Instruments SPE, versions 2 and 3."""

from contextlib import ExitStack
from typing import Any

import numpy as np
from lxml import etree
from spexread.data_models import FrameType, MetaFormatType
from spexread.structdef import HEADERSIZE, EnumDataType, SPEInfoHeader

from icmos_app.readers.base import Planes, Stack
from icmos_app.readers.entries import nanoseconds, ratio
from icmos_app.readers.plane_table import PlaneTable


class SpeStack(Stack):
    """spexread gives the layout, and the frames are read one at a time.

    Its own `read_spe_file` loads them all, and refuses a file for a date that it cannot parse.
    """

    format = "SPE"

    def _open(self, opened: ExitStack) -> None:
        file = self._file = opened.enter_context(self.path.open("rb"))
        header = SPEInfoHeader.from_buffer_copy(file.read(HEADERSIZE))
        if header.file_header_ver >= 3:
            file.seek(header.XMLOffset)
            self._read_footer(etree.parse(file).getroot())
        else:
            self._describe(header.ydim, header.xdim, np.dtype(EnumDataType(header.datatype).name))
            self._regions = [(self.height, self.width, 0)]
            self._lay_out(header.NumFrames, self.height * self.width * self.dtype.itemsize)
            self.stated.pixel_aspect = ratio(header.ROIinfblk[0].groupx, header.ROIinfblk[0].groupy)

    def _lay_out(self, pages: int, stride: int) -> None:
        self.pages, self._stride = pages, stride
        self._check_count(pages)
        if stride < 1 or HEADERSIZE + pages * stride > self.path.stat().st_size:
            raise EOFError

    def _read_footer(self, footer: Any) -> None:
        frame = FrameType.from_xml(footer)
        *starts, end = np.cumsum([0, *(region.stride for region in frame.ROIs)]).tolist()
        self._regions = [(r.height, r.width, at) for r, at in zip(frame.ROIs, starts, strict=True)]
        heights, widths, _ = zip(*self._regions, strict=True)
        self._describe(sum(heights), max(widths), np.dtype(frame.pixelFormat))
        self._lay_out(frame.count, frame.stride)
        if len(heights) > 1:
            self.notes.append(
                f"{self.path.name} holds {len(heights)} regions of the sensor, "
                "which are put one above another."
            )
        if binning := frame.ROIs[0].sensor_mapping:
            self.stated.pixel_aspect = ratio(binning.xBin, binning.yBin)
        if frame.metaformat_index is not None:
            self._read_tracking(MetaFormatType.from_xml(footer).MetaBlock[0], end)

    def _read_tracking(self, block: Any, start: int) -> None:
        """After each frame's pixels come those of its times and its number that were tracked."""
        tracked = [name for name in block.field_order[:3] if getattr(block, name)]
        values = np.empty((self.pages, len(tracked)), np.int64)
        for page, row in enumerate(values):
            self._file.seek(HEADERSIZE + page * self._stride + start)
            row[:] = np.frombuffer(self._file.read(row.nbytes), "<i8")
        if clock := block.exposure_start or block.exposure_end:
            self.times_ns = nanoseconds(
                clock.dt.timestamp() + values[:, 0] / max(1, clock.resolution)
            )
            self.is_dated = True
        if block.frame_track:
            self.table = PlaneTable(values[:, -1] - values[0, -1], is_counted=True)

    def _read_page(self, number: int) -> Planes:
        page, top = np.zeros((self.height, self.width), self.dtype), 0
        for height, width, start in self._regions:
            self._file.seek(HEADERSIZE + number * self._stride + start)
            pixels = np.fromfile(self._file, self.dtype.newbyteorder("<"), height * width)
            page[top : top + height, :width], top = pixels.reshape(height, width), top + height
        return page
