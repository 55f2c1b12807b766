"""Gets at the files that hold a recording's pages."""

import gzip
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Generic, Protocol, TypeVar

from icmos_app.errors import InputError

LARGEST_UNZIPPED_BYTES = 2**32 + 2**28  # Micro-Manager splits its stacks at 4 GiB
MOST_OPEN = 4  # enough for a file to each colour


class Closable(Protocol):
    def close(self) -> object: ...


File = TypeVar("File", bound=Closable)


class OpenFiles(Generic[File]):
    """Keeps the last few open, since a recording may have more files than a process may hold."""

    def __init__(self, opener: Callable[[Path], File], opened: ExitStack) -> None:
        self._opener = opener
        self._files: dict[Path, File] = {}
        opened.callback(self._keep, 0)

    def __getitem__(self, path: Path) -> File:
        file = self._files.pop(path) if path in self._files else self._opener(path)
        self._files[path] = file
        self._keep(MOST_OPEN)
        return file

    def _keep(self, most: int) -> None:
        while len(self._files) > most:
            self._files.pop(next(iter(self._files))).close()


def unzipped(path: Path, opened: ExitStack) -> Path:
    """A plain copy of a `.gz` file, in which every step back would mean starting again."""
    if path.suffix.lower() != ".gz":
        return path
    copy = Path(opened.enter_context(TemporaryDirectory()), path.stem)
    with gzip.open(path) as zipped, copy.open("wb") as plain:
        while chunk := zipped.read(2**22):
            plain.write(chunk)
            if plain.tell() > LARGEST_UNZIPPED_BYTES:
                raise InputError(f"{path} unpacks to over 4 GiB; unpack it first.")
    return copy


def sibling(path: Path, name: str) -> Path:
    """A file that the metadata of `path` names. It may not lead out of the folder."""
    return path.with_name(name.replace("\\", "/").rpartition("/")[2])
