"""Princeton Instruments SPE, versions 2 and 3."""

from contextlib import ExitStack
from typing import Any

import numpy as np
from imageio.plugins.spe import Spec

from icmos_app.readers.base import Planes, Stack


class SpeStack(Stack):
    """It takes the header's layout from imageio, but not its reading of frames.

    That passes a cut file off as a shorter one, and reads LightField's time stamps as pixels.
    """

    format = "SPE"

    def _open(self, opened: ExitStack) -> None:
        self._file = opened.enter_context(self.path.open("rb"))
        header = self._file.read(Spec.data_start)

        def entry(name: str) -> int:
            layout: Any = Spec.basic[name]
            return int(np.frombuffer(header, layout[1], 1, offset=layout[0])[0])

        stored: Any = Spec.dtypes[entry("datatype")]
        self.pages = entry("NumFrames")
        self._describe(entry("ydim"), entry("xdim"), stored)
        self._stride = self.height * self.width * self.dtype.itemsize
        if entry("file_header_ver") >= 3:
            self._stride = max(
                self._stride, (entry("xml_footer_offset") - len(header)) // self.pages
            )
        if self.pages < 1 or Spec.data_start + self.pages * self._stride > self.path.stat().st_size:
            raise EOFError

    def _read_page(self, number: int) -> Planes:
        self._file.seek(Spec.data_start + number * self._stride)
        return np.fromfile(self._file, self.dtype.newbyteorder("<"), self.height * self.width)
