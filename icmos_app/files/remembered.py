"""The import options that were chosen in the window, kept for each file."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from icmos_app import preferences
from icmos_app.files.options import ImportOptions

NOTE = "imports"
MOST_FILES = 500


class _Entry(BaseModel):
    size: int
    modified_ns: int  # another recording under the same name must not inherit a confirmed order
    options: ImportOptions


class _Note(BaseModel):
    icmos_imports: Literal[1] = 1  # the format
    files: dict[str, _Entry] = {}  # the last chosen comes last


def recall_options(path: Path) -> ImportOptions | None:
    entry = _recall().files.get(_key(path))
    return entry.options if entry and entry == _entry(path, entry.options) else None


def remember_options(path: Path, options: ImportOptions) -> None:
    files = {key: entry for key, entry in _recall().files.items() if key != _key(path)}
    if options != ImportOptions():
        files[_key(path)] = _entry(path, options)
    preferences.keep(NOTE, _Note(files=dict(list(files.items())[-MOST_FILES:])).model_dump_json())


def _key(path: Path) -> str:
    return path.resolve().as_uri()  # which is plain text, whatever bytes the name holds


def _entry(path: Path, options: ImportOptions) -> _Entry:
    status = path.stat()
    return _Entry(size=status.st_size, modified_ns=status.st_mtime_ns, options=options)


def _recall() -> _Note:
    try:
        return _Note.model_validate_json(preferences.recall(NOTE))
    except ValidationError:
        return _Note()
