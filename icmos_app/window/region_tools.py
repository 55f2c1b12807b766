"""The buttons that place, mark, delete, save and load regions."""

from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFileDialog, QGridLayout, QWidget

from icmos_app.files.output import new_file
from icmos_app.lab.regions import Area, Point, lay_checker, propose_flat
from icmos_app.lab.setup import BLANK, read_regions, write_setup
from icmos_app.pipeline.colour import recolour
from icmos_app.pipeline.display import thumbnail
from icmos_app.pipeline.frame import Frame
from icmos_app.window.controls import MORE, button, file_dialog, save_dialog
from icmos_models.layout import Plane

if TYPE_CHECKING:
    from icmos_app.window.main import LiveWindow

WATCHED_FRAMES = 15  # a few seconds' worth, to see what moves


class RegionTools(QWidget):
    def __init__(self, window: "LiveWindow") -> None:
        super().__init__()
        self._window, self._editor = window, window.regions
        self._seen, self._epoch = deque[Plane](maxlen=WATCHED_FRAMES), -1
        self._edge = button("Slanted edge", self._toggle_edge, "Measure sharpness in this region")
        self._edge.setCheckable(True)
        tools = (
            button("Find flat areas", self._propose, "Add regions on flat, still areas"),
            button("Lay checker", self.ask_for_corners, "Add the 24 patches, from four clicks"),
            self._edge,
            button("Delete", self._delete, "Delete the selected region", "Del"),
            button(
                f"Save{MORE}",
                lambda: save_dialog(self, "Save regions", "regions", ".toml", self._save),
            ),
            button(f"Load{MORE}", self._ask_for_file),
            button("Delete all", self._delete_all),
            button("Undo", self._undo, "Undo the last change to the regions", "Ctrl+Z"),
        )
        grid = QGridLayout(self)
        grid.setContentsMargins(0, 0, 0, 0)
        for index, tool in enumerate(tools):
            grid.addWidget(tool, *divmod(index, 4))
        self._history = deque([self._editor.areas], maxlen=50)
        self._editor.cornered.connect(self._lay_checker)
        self._editor.changed.connect(self._show_kind)
        self._editor.edited.connect(self._keep)
        self._show_kind()

    def watch(self, frame: Frame) -> None:
        if frame.raw.last.epoch != self._epoch:
            self._seen.clear()
        self._epoch = frame.raw.last.epoch
        self._seen.append(thumbnail(frame.denoised, frame.colour))

    def ask_for_corners(self) -> None:
        self._editor.corners = []
        self._window.notices.advise(
            "Click the middle of each of the checker's four corner patches. Esc gives up."
        )

    def _keep(self) -> None:
        areas, bench = self._editor.areas, self._window.source.bench
        if areas != self._history[-1]:
            self._history.append(areas)
        if bench:
            with self._window.notices.catching():
                bench.save_areas(areas)

    def _undo(self) -> None:
        if self.isVisible() and len(self._history) > 1:
            self._history.pop()
            self._editor.set_areas(self._history[-1])

    def _delete(self) -> None:
        if self.isVisible():  # its key must not take a region that is out of sight
            self._editor.set_areas(self._editor.with_current())

    def _delete_all(self) -> None:
        self._editor.set_areas(())

    def _show_kind(self) -> None:
        area = self._editor.current
        self._edge.setEnabled(area is not None and area.patch is None)
        self._edge.setChecked(area is not None and area.edge)

    def _toggle_edge(self) -> None:
        if area := self._editor.current:
            self._editor.set_areas(self._editor.with_current(replace(area, edge=not area.edge)))

    def _propose(self) -> None:
        window, taken, seen = self._window, self._editor.areas, list(self._seen)

        def add(found: list[Area]) -> None:
            self._add(found)
            window.notices.advise(
                f"Added {len(found)} flat regions. Check that nothing moves through them."
                if found
                else "No more flat areas were found. Drag on the picture to draw a region."
            )

        with window.notices.catching():
            frame = window.frame()
            window.tasks.start(
                "Finding flat areas",
                lambda: propose_flat(recolour(frame.denoised, frame.colour), seen, taken),
                add,
            )

    def _lay_checker(self, corners: list[Point]) -> None:
        with self._window.notices.catching():
            frame = self._window.frame()
            self._add(lay_checker(corners, recolour(frame.denoised, frame.colour)))
            self._window.notices.advise("Laid the 24 patches. Drag any that is off its patch.")

    def _add(self, new: list[Area]) -> None:
        """They replace any that have the same name, or are the same patch."""
        names, patches = {area.name for area in new}, {area.patch for area in new} - {None}
        kept = [a for a in self._editor.areas if a.name not in names and a.patch not in patches]
        self._editor.set_areas([*kept, *new], selected=len(kept))

    def _save(self, path: Path, force: bool) -> None:
        with self._window.notices.catching():
            with new_file(path, force) as scratch:
                write_setup(scratch, BLANK.with_areas(self._editor.areas))
            self._window.notices.advise(f"Saved the regions to {path}.")

    def _ask_for_file(self) -> None:
        mode = QFileDialog.FileMode.ExistingFile
        file_dialog(self, "Load regions", mode, self._load, "Regions (*.toml)").open()

    def _load(self, name: str) -> None:
        with self._window.notices.catching():
            self._editor.set_areas(read_regions(Path(name)), selected=0)
