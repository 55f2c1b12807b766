"""Packs what a bug report needs. It holds no pictures, and is sent nowhere."""

import platform
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.metadata import distributions
from io import StringIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from icmos_app.about import SOFTWARE
from icmos_app.files.output import new_file
from icmos_app.logs import log_folder
from icmos_app.sources import lab_file

LARGEST_BYTES = 2_000_000  # of one file; a mistyped --rig must not pack a recording


class _Transcript(StringIO):
    def __init__(self) -> None:
        super().__init__()
        self._screen = sys.stdout

    def write(self, text: str) -> int:
        print(text, end="", file=self._screen, flush=True)
        return super().write(text)


@contextmanager
def bundled(path: Path, rig_file: Path | None, force: bool) -> Iterator[None]:
    """Keep what the block prints. Its failure is what the report is for, so that is kept too."""
    transcript = _Transcript()
    try:
        with redirect_stdout(transcript):
            yield
    finally:
        with new_file(path, force) as scratch:
            failure = traceback.format_exc() if sys.exception() else ""
            _write(scratch, transcript.getvalue() + failure, rig_file)
        print(f"Wrote {path}. It holds file names and settings, and no pictures.")


def _write(path: Path, findings: str, rig_file: Path | None) -> None:
    packages = sorted(f"{package.name} {package.version}" for package in distributions())
    system = [SOFTWARE, platform.platform(), f"Python {platform.python_version()}", "", *packages]
    settings = [rig_file, lab_file(rig_file)] if rig_file else []
    with ZipFile(path, "w", ZIP_DEFLATED, strict_timestamps=False) as bundle:
        bundle.writestr("doctor.txt", findings)
        bundle.writestr("system.txt", "\n".join(system))
        for file in (*settings, *log_folder().glob("icmos.log*")):
            if file.is_file() and file.stat().st_size <= LARGEST_BYTES:
                bundle.write(file, file.name)
