"""Turns a TIFF page's stored samples into light, as its photometric interpretation says."""

from pathlib import Path

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG, TiffPage

from icmos_app.errors import InputError
from icmos_app.readers.base import Planes
from icmos_app.readers.palette import lookup_for

_READ = ("MINISBLACK", "MINISWHITE", "PALETTE", "RGB", "SEPARATED", "YCBCR")
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG)  # whose decoder gives RGB
_FROM_YCBCR = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]])


class TiffColour:
    """`planes` is how many `convert` gives, and `is_colour` says that they are red, green, blue."""

    def __init__(self, page: TiffPage, path: Path) -> None:
        file, samples = page.parent, page.samplesperpixel
        kind = (
            page.photometric if "PhotometricInterpretation" in page.tags else PHOTOMETRIC.MINISBLACK
        )
        is_whole = page.dtype is not None and page.dtype.kind == "u"
        if kind == PHOTOMETRIC.YCBCR and page.compression in _JPEG:
            kind = PHOTOMETRIC.RGB
        # ImageJ stores its display tables so, and leaves the counts as they are.
        if file.is_imagej and kind in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.PALETTE):
            kind = PHOTOMETRIC.MINISBLACK
        self._kind, self._top = PHOTOMETRIC(kind), 2**page.bitspersample - 1
        self._lookup = None
        if kind == PHOTOMETRIC.PALETTE and page.bitspersample <= 8 and page.colormap is not None:
            palette = page.colormap.T
            self._lookup = lookup_for(
                (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
            )
        name = self._kind.name
        if (
            name not in _READ
            or (name in ("MINISWHITE", "SEPARATED", "YCBCR") and not is_whole)
            or (name == "SEPARATED" and samples < 4)
        ):
            name = {"CFA": "a Bayer mosaic", "SEPARATED": "inks"}.get(name, name)
            raise InputError(
                f"{path} holds {page.dtype} pixels as {name}; save it as plain grey or RGB."
            )

        is_planar = page.planarconfig == PLANARCONFIG.SEPARATE
        # Unasked, tifffile stores a stack of three or four planes of counts as one RGB page.
        are_fields = is_planar and (
            kind == PHOTOMETRIC.MINISBLACK
            or (kind == PHOTOMETRIC.RGB and file.is_shaped and page.dtype != np.uint8)
        )
        self.has_palette = self._lookup is not None
        if self._lookup is not None:
            samples = len(self._lookup)
        self.is_colour = samples >= 3 and not are_fields
        self.planes = samples if are_fields else 3 if self.is_colour else 1

    def convert(self, samples: Planes) -> Planes:
        """Both are (planes, height, width)."""
        if self._lookup is not None:
            return self._lookup[:, samples[0].astype(np.uint8, copy=False)]
        if self._kind == PHOTOMETRIC.MINISWHITE:
            return np.asarray(self._top - samples[: self.planes])
        if self._kind == PHOTOMETRIC.SEPARATED:
            paper = self._top - samples[:4].astype(np.float32)
            return np.asarray(np.rint(paper[:3] * paper[3] / self._top))
        if self._kind == PHOTOMETRIC.YCBCR:
            centred = samples[:3] - np.array([0, 1, 1])[:, None, None] * (self._top + 1) / 2
            return np.asarray(np.rint(np.tensordot(_FROM_YCBCR, centred, 1)).clip(0, self._top))
        return samples[: self.planes]
