"""One PNG, JPEG or similar picture. Pillow reads its header; OpenCV keeps 16-bit colour whole."""

import warnings
from collections.abc import Sequence
from contextlib import ExitStack

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile

from icmos_app.errors import InputError
from icmos_app.readers.base import Planes, Stack
from icmos_app.readers.colour_profile import gamma_of_profile
from icmos_app.readers.entries import ratio
from icmos_app.readers.geometry import TRANSPOSING
from icmos_models.layout import GAMMA

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


class PictureStack(Stack):
    format = "picture"
    pages = 1

    def _open(self, opened: ExitStack) -> None:
        with warnings.catch_warnings(action="ignore"), Image.open(self.path) as header:
            self._check_size(header.height, header.width)
            if getattr(header, "is_animated", False) and header.format != "MPO":
                raise InputError(f"{self.path} is animated; save its frames as separate files.")
            self._read_header(header)
            colours = cv2.IMREAD_GRAYSCALE if header.mode == "LA" else cv2.IMREAD_ANYCOLOR
            has_greys_only = (
                header.mode == "P" and header.palette and _is_grey(header.palette.getdata())
            )
            header.verify()
        content = np.fromfile(self.path, np.uint8)
        image = cv2.imdecode(content, cv2.IMREAD_ANYDEPTH | colours)
        if image is None:
            raise EOFError
        self._describe(image.shape[0], image.shape[1], image.dtype)
        self._planes = np.atleast_3d(image).transpose(2, 0, 1)[::-1][: 1 if has_greys_only else 3]
        if len(self._planes) == 3:
            self._as_colour()

    def _read_header(self, header: ImageFile.ImageFile) -> None:
        info, stated = header.info, self.stated
        self.read_marks(info.get("icmos"))
        stated.gamma = gamma_of_profile(info.get("icc_profile")) or (
            GAMMA if "srgb" in info else round(ratio(1, info.get("gamma")) or 0, 2) or None
        )
        across, down = info.get("dpi") or info.get("aspect") or info.get("jfif_density") or (1, 1)
        exif = Image.Exif()
        exif.load(info.get("exif", b""))
        is_turned = exif.get(ExifTags.Base.Orientation) in TRANSPOSING  # by OpenCV, as it decodes
        stated.pixel_aspect = ratio(across, down) if is_turned else ratio(down, across)
        decoder, _, _, arguments = header.tile[0] if header.format == "PPM" else ("", 0, 0, ())
        if decoder.startswith("ppm") and isinstance(arguments, tuple):
            maximum = arguments[-1]
            # OpenCV stretches only the 8-bit text form to full scale.
            stated.white = maximum if decoder == "ppm" or maximum > 255 else None

    def _read_page(self, number: int) -> Planes:
        return self._planes


def _is_grey(palette: tuple[str, Sequence[int] | bytes | bytearray]) -> bool:
    layout, entries = palette
    colours = np.frombuffer(bytes(entries), np.uint8).reshape(-1, len(layout))[:, :3]
    return bool((colours == colours[:, :1]).all())
