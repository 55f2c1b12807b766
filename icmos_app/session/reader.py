"""Reads a session as it is, even one whose writer was killed. It never writes."""

import json
from bisect import bisect_right
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import tifffile
from pydantic import ValidationError

from icmos_app.errors import InputError
from icmos_app.files.reel import NO_PIXELS, Marker, Reel
from icmos_app.lab.calibration_file import read_calibration
from icmos_app.readers.base import Planes
from icmos_app.readers.tiff import is_whole
from icmos_app.session import format as layout
from icmos_app.session.format import Happening, Line, Manifest
from icmos_drivers.calibration import Calibration, Profile
from icmos_drivers.field import Colour, Field, Levels


class Session(Reel):
    def __init__(
        self, folder: Path, black: float | None = None, white: float | None = None
    ) -> None:
        """`black` and `white` replace the recorded levels, and `black` any dark frame too."""
        self.path, self._black, self._white = folder, black, white
        self.notes: list[str] = []
        self.manifest = self._read_manifest()
        self.simulated = self.manifest.simulated
        self._lines = lru_cache(maxsize=4)(self._read_lines)
        self._calibration = lru_cache(maxsize=8)(self._read_calibration)
        self._open: tuple[int, tifffile.TiffFile] | None = None

        names = (layout.SEGMENT_NAME.fullmatch(path.name) for path in folder.iterdir())
        segments = range(1 + max((int(name[1]) for name in names if name), default=-1))
        counts = [len(self._lines(number)) for number in segments[:-1]]
        for number in segments[:-1]:
            layout.segment_path(folder, number).stat()
        counts += [self._count_last(number) for number in segments[-1:]]
        self._starts = [0, *accumulate(counts)]
        self.count = self._starts[-1]
        self.height, self.width = self.pixels(0).shape if self.count else (0, 0)

        self.events = self._read_events()
        marked = (event for event in self.events if event.event in ("marker", "trigger"))
        self.markers = [Marker(min(e.position, self.count - 1), e.text or e.event) for e in marked]

    def close(self) -> None:
        if self._open:
            self._open[1].close()
            self._open = None

    def label(self, position: int) -> Field:
        line = self._line(position)
        black = line.black if self._black is None else self._black
        white = line.white if self._white is None else self._white
        if not -1e12 < black < white < 1e12:
            raise InputError(
                f"The black level ({black:g}) must be below the white level ({white:g})."
            )
        rest = line.model_dump(exclude=layout.OWN_KEYS)
        calibration = self._calibration(line.calibration) if line.calibration else None
        rest["profile"] = Profile(line.mode, calibration, line.balance)
        colour = Colour("RGB".index(line.colour))
        return Field(
            NO_PIXELS, colour, levels=Levels(black, white), arrived_s=0, position=position, **rest
        )

    def seconds_at(self, position: int) -> float:
        return (self._line(position).time_ns - self._line(0).time_ns) / 1e9

    def pixels(self, position: int) -> Planes:
        number, page = self._locate(position)
        try:
            pages = self._segment(number).pages
            stored, is_last = pages[page], self._starts[number + 1] == self.count
            if not is_whole(stored) or not (is_last or len(pages) == len(self._lines(number))):
                raise EOFError
            # Pages are stored plainly, so a header that claims more than its bytes is damaged.
            if stored.ndim != 2 or not 0 < stored.nbytes == sum(stored.databytecounts):
                raise ValueError
            if position and stored.shape != (self.height, self.width):
                raise ValueError
            return stored.asarray()
        except Exception as error:
            raise InputError(
                f"{layout.segment_path(self.path, number)} does not match its index, "
                "or is damaged, at page "
                f"{page + 1}."
            ) from error

    def dark_notices(self) -> set[str]:
        """For the settings at the start, and after each change."""
        changes = (e.position for e in self.events if e.event == "mode" and e.position < self.count)
        return {self.label(position).dark_misfit for position in (0, *changes)} - {""}

    def describe(self, with_index: bool) -> dict[str, Any]:
        facts = {
            "format": "session",
            "fields": self.count,
            "height": self.height,
            "width": self.width,
        }
        facts["seconds"] = self.seconds_at(self.count - 1) if self.count else 0
        facts |= self.manifest.model_dump(mode="json")
        facts["events"] = [event.model_dump(mode="json") for event in self.events]
        if with_index:
            facts["index"] = [self._line(position).model_dump() for position in range(self.count)]
        return facts

    def _locate(self, position: int) -> tuple[int, int]:
        number = bisect_right(self._starts, position) - 1
        return number, position - self._starts[number]

    def _segment(self, number: int) -> tifffile.TiffFile:
        if self._open is None or self._open[0] != number:
            self.close()
            self._open = number, tifffile.TiffFile(layout.segment_path(self.path, number))
        return self._open[1]

    def _line(self, position: int) -> Line:
        number, row = self._locate(position)
        try:
            return Line.model_validate_json(self._lines(number)[row])
        except (ValidationError, IndexError) as error:
            raise InputError(
                f"Line {row + 1} of {layout.index_path(self.path, number)} is damaged."
            ) from error

    def _read_calibration(self, name: str) -> Calibration:
        calibration = read_calibration(self.path / name)
        if misfit := calibration.misfit(calibration.camera, (self.width, self.height)):
            raise InputError(f"In {self.path}: {misfit}")
        return calibration if self._black is None else replace(calibration, dark=None)

    def _read_lines(self, number: int) -> list[bytes]:
        """A line with no end was still being written."""
        return layout.index_path(self.path, number).read_bytes().split(b"\n")[:-1]

    def _count_last(self, number: int) -> int:
        """Only the last segment can have been torn, anywhere from its first byte on."""
        lines, whole = len(self._lines(number)), 0
        with suppress(Exception):
            for page in self._segment(number).pages:
                if not is_whole(page):
                    break
                whole += 1
        # A writer that ended by itself can have left one line without its page, and no more.
        if self.manifest.ended is not None and not 0 <= lines - whole <= 1:
            raise InputError(
                f"{layout.segment_path(self.path, number)} or its index is missing or cut short: "
                f"they hold {whole} and {lines} fields."
            )
        return min(lines, whole)

    def _read_manifest(self) -> Manifest:
        path = self.path / layout.MANIFEST
        try:
            content = json.loads(path.read_bytes())
            if content["icmos_session"] != layout.FORMAT:
                raise InputError(
                    f"{self.path} has session format {content['icmos_session']}; "
                    "it needs a newer icmos."
                )
            return Manifest.model_validate(content)
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged, or is not a session's manifest.") from error

    def _read_events(self) -> list[Happening]:
        """The fields stand without these, so damage here does not stop them being read."""
        path, events = self.path / layout.EVENTS, []
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else [b"missing"]
        for line in lines:
            with suppress(ValidationError):
                events.append(Happening.model_validate_json(line))
        if len(events) < len(lines):
            self.notes.append(
                f"{path} is missing or damaged, so some markers and events are left out."
            )
        return events
