"""One PNG, JPEG or similar picture. Pillow reads its header; OpenCV keeps 16-bit colour whole."""

import warnings
from contextlib import ExitStack

import cv2
import numpy as np
from PIL import Image

from icmos_app.errors import InputError
from icmos_app.readers.base import Planes, Stack

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


class PictureStack(Stack):
    format = "picture"
    pages = 1

    def _open(self, opened: ExitStack) -> None:
        with warnings.catch_warnings(action="ignore"), Image.open(self.path) as header:
            self._describe(header.height, header.width, np.dtype(np.uint8))
            if getattr(header, "is_animated", False) and header.format != "MPO":
                raise InputError(f"{self.path} is animated; save its frames as separate files.")
            colours = cv2.IMREAD_GRAYSCALE if header.mode == "LA" else cv2.IMREAD_ANYCOLOR
            self._read_marks(header.info.get("icmos"))
            header.verify()
        content = np.fromfile(self.path, np.uint8)
        image = cv2.imdecode(content, cv2.IMREAD_ANYDEPTH | colours)
        if image is None:
            raise EOFError
        self._describe(image.shape[0], image.shape[1], image.dtype)
        self._planes = np.atleast_3d(image).transpose(2, 0, 1)[::-1]
        if len(self._planes) == 3:
            self._as_colour()

    def _read_page(self, number: int) -> Planes:
        return self._planes
