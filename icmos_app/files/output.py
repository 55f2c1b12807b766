"""Creates output files whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from icmos_app.errors import InputError


def check_output(path: Path, force: bool, source: Path | None = None) -> None:
    """Refuse, before any slow work, a place where the result could not or should not go."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file.")
    if not path.parent.is_dir():
        raise InputError(f"The folder {path.parent} does not exist.")
    if path.exists() and source is not None and path.samefile(source):
        raise InputError(f"{path} is also the input; choose another name for the output.")
    if path.exists() and not force:
        raise InputError(f"{path} already exists; add --force to replace it.")


@contextmanager
def new_file(path: Path, force: bool) -> Iterator[Path]:
    """Yield a scratch path, which becomes `path` only if the block succeeds."""
    check_output(path, force)
    scratch = path.with_name(f".icmos-{os.urandom(4).hex()}.partial")
    try:
        scratch.touch(exist_ok=False)
        yield scratch
        check_output(path, force)  # another run may have taken the name meanwhile
        scratch.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if scratch.exists():
            scratch.unlink()
