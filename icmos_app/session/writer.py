"""Puts a session on disk so that, whenever it is cut short, all that was finished can be read."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

import tifffile

from icmos_app.errors import InputError
from icmos_app.lab.calibration_file import write_calibration
from icmos_app.session import format as layout
from icmos_app.session.format import Happening, Line, Manifest
from icmos_drivers.calibration import Calibration
from icmos_drivers.field import Field


class SessionWriter:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        """`folder` must be empty, or not exist."""
        self.folder, self.count = folder, 0
        self._segments, self._room, self._shape = 0, 0, (0, 0)
        self._segment = ExitStack()
        self._files: list[BinaryIO] = []
        self._calibrations: dict[Calibration, Path] = {}
        self._made_folder = not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        self._events = (folder / layout.EVENTS).open(
            "xb", buffering=0
        )  # which also claims the folder
        self.save_manifest(manifest)
        self._syncer = ThreadPoolExecutor(1, "icmos-sync")
        self._syncs: list[Future[None]] = []

    def save_manifest(self, manifest: Manifest) -> None:
        scratch = self.folder / f".{layout.MANIFEST}.partial"
        with scratch.open("wb") as file:
            file.write(manifest.model_dump_json(indent=1).encode())
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(self.folder / layout.MANIFEST)

    def note(self, happening: Happening) -> None:
        placed = happening.model_copy(update={"position": self.count})
        self._events.write(placed.model_dump_json().encode() + b"\n")

    def write(self, field: Field) -> None:
        # Writes to a deleted file go on succeeding, so nothing else would notice.
        if not (self.folder / layout.MANIFEST).exists():
            raise InputError(f"The folder {self.folder} has been moved, deleted or unplugged.")
        if self.count and field.pixels.shape != self._shape:
            raise InputError("The camera's picture has changed size.")
        if not self._room:
            self._start_segment(field)
        line = Line(
            colour=("R", "G", "B")[field.colour],
            black=field.levels.black,
            white=field.levels.white,
            mode=field.profile.mode,
            calibration=self._copy_of(field.profile.calibration),
            balance=field.profile.balance,
            **{name: getattr(field, name) for name in Line.model_fields.keys() - layout.OWN_KEYS},
        )
        index, pages = self._files
        # The line goes first, so that a whole page always has one.
        index.write(line.model_dump_json(exclude_defaults=True).encode() + b"\n")
        index.flush()
        # Any other arguments hide the later pages from readers, or from all after a kill.
        self._tiff.write(field.pixels, photometric="minisblack", contiguous=False, metadata=None)
        pages.flush()
        self.count, self._room = self.count + 1, self._room - 1

    def sync(self) -> None:
        """Have what is written sent to the disk, without waiting, and raise if that has failed."""
        while self._syncs and self._syncs[0].done():
            self._syncs.pop(0).result()
        if len(self._syncs) < 4 or not self._room:
            handles = [os.dup(file.fileno()) for file in (self._events, *self._files)]
            self._syncs.append(self._syncer.submit(_sync_and_close, handles))

    def close(self) -> None:
        with self._syncer, self._events, self._segment:
            self._room = 0
            self.sync()
        for sync in self._syncs:
            sync.result()

    def remove_if_empty(self) -> None:
        if self.count == 0:
            with suppress(OSError):
                segment = (layout.segment_path(self.folder, 0), layout.index_path(self.folder, 0))
                for path in (
                    *segment,
                    *self._calibrations.values(),
                    *(self.folder / name for name in (layout.EVENTS, layout.MANIFEST)),
                ):
                    path.unlink(missing_ok=True)
                if self._made_folder:
                    self.folder.rmdir()

    def _copy_of(self, calibration: Calibration | None) -> str | None:
        """It is whole on the disk before any line names it."""
        if calibration is None:
            return None
        if calibration not in self._calibrations:
            path = self.folder / f"calibration-{len(self._calibrations) + 1}.tif"
            self._calibrations[calibration] = path
            with path.open("xb") as file:
                write_calibration(file, calibration)
                file.flush()
                os.fsync(file.fileno())
        return self._calibrations[calibration].name

    def _start_segment(self, field: Field) -> None:
        self.sync()
        self._segment.close()
        self._files = []
        for path in (layout.index_path, layout.segment_path):
            self._files.append(
                self._segment.enter_context(path(self.folder, self._segments).open("xb"))
            )
        self._tiff = self._segment.enter_context(tifffile.TiffWriter(self._files[1]))
        self._segments, self._shape = self._segments + 1, (len(field.pixels), field.pixels.shape[1])
        self._room = min(layout.SEGMENT_FIELDS, layout.SEGMENT_BYTES // field.pixels.nbytes)


def _sync_and_close(handles: list[int]) -> None:
    with ExitStack() as closing:
        for handle in handles:
            closing.callback(os.close, handle)
        for handle in handles:
            os.fsync(handle)
