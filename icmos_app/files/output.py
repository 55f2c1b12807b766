"""Creates output files whole or not at all."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from icmos_app.errors import Hinted, InputError

FRAME_NAME = "frame-{:06}.png"


def wants_folder(path: Path) -> bool:
    """Whether an export to this name is a folder of frames."""
    return path.is_dir() or not path.suffix


def check_output(path: Path, force: bool, source: Path | None = None, folder: bool = False) -> None:
    """Refuse, before any slow work, a place where the result could not or should not go."""
    from icmos_app.session.format import owning_session  # pydantic is slow to load

    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist.")
    if session := owning_session(path):
        raise InputError(f"{path} belongs to the session {session}; choose another name.")
    if source is not None and source.resolve() == path.resolve():
        raise InputError(f"{path} is also the input; choose another name.")
    if (
        source is not None
        and source.resolve() == path.resolve().parent
        and not (folder or owning_session(source))
    ):
        raise InputError(f"{path} would become part of the input; put it outside {source}.")
    if not path.exists():
        return
    if path.is_dir() != folder:
        raise InputError(f"{path} is a {'file' if folder else 'folder'}; choose another name.")
    if folder and not all(map(_is_exported_frame, path.iterdir())):
        raise InputError(f"The folder {path} holds other files; choose a new one.")
    if not force and not (folder and not any(path.iterdir())):
        raise InputError(Hinted(f"{path} already exists.", "Add --force to replace it."))


def _is_exported_frame(path: Path) -> bool:
    if not (path.match("frame-*.png") and path.is_file()):
        return False
    with path.open("rb") as file:
        return b"tEXticmos" in file.read(64)  # our text chunk comes straight after the header


@contextmanager
def new_file(path: Path, force: bool) -> Iterator[Path]:
    """Yield a scratch path, which becomes `path` only if the block succeeds."""
    with _scratch_beside(path, force, folder=False) as scratch:
        scratch.touch(exist_ok=False)
        yield scratch
        check_output(path, force)  # another run may have taken the name meanwhile
        scratch.replace(path)


@contextmanager
def new_folder(path: Path, force: bool) -> Iterator[Path]:
    """The same, for a folder of frames."""
    with _scratch_beside(path, force, folder=True) as scratch:
        scratch.mkdir()
        yield scratch
        check_output(path, force, folder=True)
        path.mkdir(exist_ok=True)
        for old in path.iterdir():
            old.unlink()
        for new in scratch.iterdir():
            shutil.move(new, path)


@contextmanager
def _scratch_beside(path: Path, force: bool, folder: bool) -> Iterator[Path]:
    check_output(path, force, folder=folder)
    scratch = path.absolute().parent / f".icmos-{os.urandom(4).hex()}.partial"
    try:
        yield scratch
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        elif scratch.exists():
            scratch.unlink()


def move_aside(folder: Path) -> Path:
    """A night's work cannot be taken again, so even --force deletes nothing."""
    names = (folder.with_name(f"{folder.name}-replaced-{number}") for number in count(1))
    return folder.rename(next(name for name in names if not name.exists()))


def unused_path(folder: Path, kind: str, suffix: str = "") -> Path:
    """A name made of the date and time, for what the window saves without asking."""
    stem = f"{kind}-{time.strftime('%Y%m%d-%H%M%S')}"
    names = (f"{stem}{f'-{number}' if number > 1 else ''}{suffix}" for number in count(1))
    return next(folder / name for name in names if not (folder / name).exists())
