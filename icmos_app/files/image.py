"""Reads one still picture."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from icmos_app.errors import InputError
from icmos_app.files.tiff_stack import TiffStack, check_size


def read_image(path: Path, page: int = 1) -> NDArray[np.number]:
    """Return (1 or 3, height, width) values: 8-bit, 16-bit or floating point. Alpha is left out."""
    if path.suffix.lower() in {".tif", ".tiff"}:
        with TiffStack(path) as stack:
            per_page = stack.planes_per_page
            _check_page(path, page, stack.count // per_page)
            wanted = range(3 if per_page >= 3 else 1)
            planes = np.stack([stack.read((page - 1) * per_page + index) for index in wanted])
    else:
        _check_page(path, page, 1)
        planes = _decode(path)
    if planes.dtype not in (np.uint8, np.uint16) and planes.dtype.kind != "f":
        raise InputError(f"{path} has {planes.dtype} pixels; use 8-bit, 16-bit or floating point.")
    return planes


def _check_page(path: Path, page: int, pages: int) -> None:
    if not 1 <= page <= pages:
        raise InputError(f"{path} has no page {page}; its last is {pages}.")


def _decode(path: Path) -> NDArray[np.number]:
    content = np.frombuffer(path.read_bytes(), np.uint8)
    if not content.size:
        raise InputError(f"{path} is empty.")
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    try:
        image = cv2.imdecode(content, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    except cv2.error:
        image = None
    if image is None:
        raise InputError(f"{path} is not a picture that can be read, or it is cut short.")
    check_size(path, image.shape[1], image.shape[0])
    return np.atleast_3d(image).transpose(2, 0, 1)[::-1]
