"""What icmos remembers between runs."""

import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path


def _last_rig_note() -> Path:
    return user_state_path("icmos", appauthor=False) / "last-rig"


def last_rig() -> Path | None:
    """The rig file that last gave a picture."""
    try:
        stored = _last_rig_note().read_bytes()
    except FileNotFoundError:
        return None
    return Path(os.fsdecode(stored)) if stored else None


def remember_rig(path: Path) -> None:
    with suppress(OSError):  # a read-only home folder is no reason to stop the video
        _last_rig_note().parent.mkdir(parents=True, exist_ok=True)
        _last_rig_note().write_bytes(os.fsencode(path.absolute()))
