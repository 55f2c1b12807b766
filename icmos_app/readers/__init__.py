"""Opens the files that labs have as runs of planes, each format through its own library."""

from importlib import import_module
from pathlib import Path

from icmos_app.errors import InputError
from icmos_app.readers.base import Stack

# Named rather than imported, since some of the libraries are slow to load.
_READERS = {
    "tiff.TiffStack": (".tif", ".tiff", ".btf", ".tif.gz", ".tiff.gz"),
    "picture.PictureStack": (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".pgm", ".ppm"),
    "fits.FitsStack": (".fits", ".fit", ".fts"),
    "array.ArrayStack": (".npy",),
    "ser.SerStack": (".ser",),
    "spe.SpeStack": (".spe",),
    "video.VideoStack": (".mp4", ".mov", ".mkv", ".avi", ".webm", ".m4v"),
}


def reader_name(path: Path) -> str | None:
    return next((name for name, ends in _READERS.items() if path.name.lower().endswith(ends)), None)


def open_stack(path: Path) -> Stack:
    is_empty = path.stat().st_size == 0
    name = "folder.FolderStack" if path.is_dir() else reader_name(path)
    if name is None:
        known = " ".join(end for ends in _READERS.values() for end in ends)
        raise InputError(f"{path} is not a kind of file that icmos reads: {known}")
    if is_empty and not path.is_dir():
        raise InputError(f"{path} is empty.")
    module, reader = name.split(".")
    stack: Stack = getattr(import_module(f"{__name__}.{module}"), reader)(path)
    return stack
