"""Opens the files that labs have as runs of planes, each format through its own library."""

from importlib import import_module
from pathlib import Path

from icmos_app.errors import InputError
from icmos_app.readers.base import Stack

NDTIFF_INDEX = "NDTiff.index"
NDTIFF_PYRAMID_BASE = "Full resolution"
_FITS = (".fits", ".fit", ".fts")

# Named rather than imported, since some of the libraries are slow to load.
_READERS = {
    "tiff.TiffStack": (".tif", ".tiff", ".btf", ".tif.gz", ".tiff.gz"),
    "picture.PictureStack": (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".pgm", ".ppm"),
    "fits.FitsStack": (*_FITS, ".fz", *(f"{end}.gz" for end in _FITS)),
    "array.ArrayStack": (".npy",),
    "ser.SerStack": (".ser",),
    "sif.SifStack": (".sif",),
    "spe.SpeStack": (".spe",),
    "video.VideoStack": (".mp4", ".mov", ".mkv", ".avi", ".webm", ".m4v"),
}


def reader_name(path: Path) -> str | None:
    return next((name for name, ends in _READERS.items() if path.name.lower().endswith(ends)), None)


def open_stack(path: Path) -> Stack:
    """The whole recording that `path` is, or is one file of."""
    is_empty = path.stat().st_size == 0
    name = reader_name(path)
    if ndtiff := ndtiff_folder(path):
        name, path = "ndtiff.NDTiffStack", ndtiff
    elif path.is_dir():
        name = "folder.open_folder"
    elif name is None:
        known = " ".join(end for ends in _READERS.values() for end in ends)
        raise InputError(f"{path} is not a kind of file that icmos reads: {known}")
    elif is_empty:
        raise InputError(f"{path} is empty.")
    module, reader = name.split(".")
    stack: Stack = getattr(import_module(f"{__name__}.{module}"), reader)(path)
    return stack


def ndtiff_folder(path: Path) -> Path | None:
    """The NDTiff data set that `path` is, or is a file of."""
    is_member = path.name == NDTIFF_INDEX or path.match("*NDTiffStack*.tif")
    folders = [path.parent] if is_member else [path, path / NDTIFF_PYRAMID_BASE]
    return next((folder for folder in folders if (folder / NDTIFF_INDEX).is_file()), None)
