"""The clean pictures of an evaluation."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from icmos_app.enhance.photo import read_photo
from icmos_app.errors import InputError
from icmos_app.readers import reader_name
from icmos_models.still.lightness import lightness

SMALLEST_SIDE = 16  # LPIPS halves a picture four times


def read_truths(
    folder: Path, most: int | None, crop: int | None, grey: bool
) -> list[NDArray[np.uint8]]:
    paths = sorted(
        path
        for path in folder.iterdir()
        if reader_name(path) in ("picture.PictureStack", "tiff.TiffStack")
        and not path.name.startswith(".")
    )
    if not paths:
        raise InputError(f"{folder} holds no pictures.")
    truths = []
    for path in paths[:most]:
        pixels = read_photo(path, page=1).pixels
        if pixels.dtype != np.uint8 or min(pixels.shape[:2]) < SMALLEST_SIDE:
            raise InputError(f"{path} must be 8-bit, and at least {SMALLEST_SIDE} pixels a side.")
        if crop:
            top, left = (max(0, side - crop) // 2 for side in pixels.shape[:2])
            pixels = pixels[top : top + crop, left : left + crop]
        truth = np.array(pixels, np.uint8, order="C")
        truths.append(lightness(np.atleast_3d(truth)) if grey else truth)
    return truths
