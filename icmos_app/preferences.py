"""What icmos remembers between runs."""

import json
import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_documents_path, user_state_path

from icmos_app.errors import InputError
from icmos_app.files.output import new_file

REMEMBERED_RECORDINGS = 10
STATE_VARIABLE = "ICMOS_STATE"


def recall(name: str) -> bytes:
    try:
        return _note(name).read_bytes()
    except OSError:
        return b""


def keep(name: str, content: str) -> None:
    with suppress(OSError, InputError):  # a read-only home folder is no reason to stop the video
        _note(name).parent.mkdir(parents=True, exist_ok=True)
        with new_file(_note(name), force=True) as scratch:
            scratch.write_text(content, "utf-8")


def _paths(name: str) -> list[Path]:
    try:
        return [Path(text) for text in json.loads(recall(name))]
    except (ValueError, TypeError):
        return []


def _keep_paths(name: str, paths: list[Path]) -> None:
    keep(name, json.dumps([str(path.absolute()) for path in paths]))


def _note(name: str) -> Path:
    return state_folder() / f"{name}.json"


def state_folder() -> Path:
    return Path(os.environ.get(STATE_VARIABLE) or user_state_path("icmos", appauthor=False))


def last_rig() -> Path | None:
    """The rig file that last gave a picture."""
    return next(iter(_paths("rig")), None)


def remember_rig(path: Path) -> None:
    _keep_paths("rig", [path])


def recent_recordings() -> list[Path]:
    return _paths("recent")


def remember_recording(path: Path) -> None:
    others = [other for other in recent_recordings() if other != path.absolute()]
    _keep_paths("recent", [path, *others][:REMEMBERED_RECORDINGS])


def output_folder() -> Path:
    """Where the window puts recordings and snapshots."""
    return next(iter(_paths("folder")), user_documents_path() / "icmos")


def remember_output_folder(path: Path) -> None:
    _keep_paths("folder", [path])
