"""One upright picture, with what its file says about how to show it."""

import json
import zlib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import ExifTags, Image, PngImagePlugin

from icmos_app.errors import InputError
from icmos_app.files.output import new_file
from icmos_app.readers import open_stack
from icmos_app.readers.geometry import upright
from icmos_models.still.scale import Picture

PNG_HEADER_BYTES = 33
# For each suffix: its format, and the pixel types that it holds. TIFF holds any.
FORMATS: dict[str, tuple[str, tuple[type, ...] | None]] = {
    ".png": ("PNG", (np.uint8, np.uint16)),
    ".tif": ("TIFF", None),
    ".tiff": ("TIFF", None),
    ".jpg": ("JPEG", (np.uint8,)),
    ".jpeg": ("JPEG", (np.uint8,)),
}


@dataclass(frozen=True, slots=True)
class Photo:
    pixels: Picture
    opacity: Picture | None = None
    profile: bytes | None = None  # ICC
    facts: dict[str, Any] = field(default_factory=dict)  # ours, such as that it was simulated


def read_photo(path: Path, page: int | None = None) -> Photo:
    """`page` counts from 1, and may be left out if there is only one."""
    with open_stack(path) as stack:
        per_page = 3 if stack.planes_per_page == 3 else 1
        pages = stack.count // per_page
        if page is None and pages > 1:
            raise InputError(f"{path} holds {pages} pictures; choose one with --page.")
        index = (page or 1) - 1
        if not 0 <= index < pages:
            raise InputError(f"{path} has no page {page}; its last is {pages}.")
        planes = [stack.read(index * per_page + i) for i in range(per_page)]
        photo = Photo(np.dstack(planes) if per_page == 3 else planes[0])
        if stack.format == "picture":
            return _with_picture_tags(photo, path)
    return _with_tiff_tags(photo, path, index) if _format(path) == "TIFF" else photo


def _with_picture_tags(photo: Photo, path: Path) -> Photo:
    """OpenCV has already turned the pixels upright, but has dropped their opacity."""
    with Image.open(path) as image:
        if image.mode != "CMYK":  # whose profile does not describe the decoded pixels
            photo = replace(photo, profile=image.info.get("icc_profile"))
        with suppress(ValueError, TypeError):
            photo = replace(photo, facts=dict(json.loads(image.info.get("icmos", "{}"))))
        if image.has_transparency_data:
            stored = np.atleast_3d(cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED))  # type: ignore[arg-type]
            if stored.shape[2] == 4:
                orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
                photo = replace(photo, opacity=upright(stored[..., 3], orientation))
    return photo


def _with_tiff_tags(photo: Photo, path: Path, index: int) -> Photo:
    with tifffile.TiffFile(path, _multifile=False) as file:
        first, opacity = file.pages.first, None
        orientation = first.tags.valueof("Orientation", 1)
        if first.axes == "YXS" and first.extrasamples == (tifffile.EXTRASAMPLE.UNASSALPHA,):
            opacity = upright(file.pages[index].asarray()[..., -1], orientation)
        text = first.shaped_description or ""  # not `shaped_metadata`, which lists every series
        facts = json.loads(text) if text.startswith("{") else {}
        facts = facts if "simulated" in facts else {}  # others describe the old file's layout
        facts.pop("shape", None)
        is_cmyk = first.photometric == tifffile.PHOTOMETRIC.SEPARATED
        return Photo(photo.pixels, opacity, None if is_cmyk else first.iccprofile, facts)


def _format(path: Path) -> str | None:
    return FORMATS.get(path.suffix.lower(), (None,))[0]


def check_format(photo: Photo, path: Path) -> None:
    """Refuse a kind of file that would lose some of the picture."""
    if not _format(path):
        raise InputError(f"The output must be a .png, .tif or .jpg file, not {path}.")
    kind, types = FORMATS[path.suffix.lower()]
    if types and photo.pixels.dtype not in types:
        raise InputError(f"{kind} cannot hold {photo.pixels.dtype} pixels; write a .tif.")
    if kind == "JPEG" and photo.opacity is not None and photo.opacity.min() < 255:
        raise InputError("JPEG cannot hold the picture's transparency; write a .png.")


def write_photo(photo: Photo, path: Path, force: bool = False) -> None:
    check_format(photo, path)
    write = {"PNG": _write_png, "TIFF": _write_tiff, "JPEG": _write_jpeg}[str(_format(path))]
    with new_file(path, force) as scratch, scratch.open("wb") as file:
        write(photo, file)


def _write_png(photo: Photo, file: BinaryIO) -> None:
    """Pillow cannot write 16-bit colour, so OpenCV encodes, and the tags are put in after."""
    pixels: NDArray[Any] = np.atleast_3d(photo.pixels)[..., ::-1]
    if photo.opacity is not None:
        pixels = np.dstack([pixels.repeat(3 // pixels.shape[2], axis=2), photo.opacity])
    encoded = cv2.imencode(".png", pixels)[1].tobytes()
    file.write(encoded[:PNG_HEADER_BYTES])
    PngImagePlugin.putchunk(file, b"tEXt", b"icmos\0", json.dumps(photo.facts).encode())
    if photo.profile:
        PngImagePlugin.putchunk(file, b"iCCP", b"ICC\0\0", zlib.compress(photo.profile))
    file.write(encoded[PNG_HEADER_BYTES:])


def _write_tiff(photo: Photo, file: BinaryIO) -> None:
    tifffile.imwrite(
        file,
        photo.pixels if photo.opacity is None else np.dstack([photo.pixels, photo.opacity]),
        photometric="rgb" if photo.pixels.ndim == 3 else "minisblack",
        extrasamples=None if photo.opacity is None else ["unassalpha"],
        iccprofile=photo.profile,
        metadata=photo.facts,
    )


def _write_jpeg(photo: Photo, file: BinaryIO) -> None:
    tags = {"icc_profile": photo.profile, "comment": json.dumps(photo.facts)}
    Image.fromarray(photo.pixels).save(file, "JPEG", quality=95, subsampling=0, **tags)
