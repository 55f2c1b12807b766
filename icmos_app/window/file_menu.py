"""What the File menu does: open things, change the model, export and take snapshots."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QFileDialog, QMenu

from icmos_app import preferences
from icmos_app.export.job import Export, Order
from icmos_app.files.foreign import ForeignFieldReader
from icmos_app.files.opening import open_reel
from icmos_app.files.options import ImportOptions
from icmos_app.files.output import check_output, wants_folder
from icmos_app.files.remembered import recall_options, remember_options
from icmos_app.models import open_denoiser, shipped_models
from icmos_app.pipeline.display import View
from icmos_app.readers import open_stack
from icmos_app.readers.base import Stack
from icmos_app.session.format import owning_session
from icmos_app.sources import replay_source, rig_source, simulated_source, source_of
from icmos_app.window.controls import MORE, file_dialog, save_dialog
from icmos_app.window.enhancing import Preview, enhance_frame
from icmos_app.window.import_dialog import ImportDialog
from icmos_app.window.snapshot import Snapshot
from icmos_app.window.view_menu import add_item

if TYPE_CHECKING:
    from icmos_app.window.main import LiveWindow

EXPORTS = {"MP4 video": ".mp4", "16-bit TIFF": ".tif", "OME-TIFF": ".ome.tif", "PNG frames": ""}
Mode = QFileDialog.FileMode


def _stack_and_options(path: Path) -> tuple[Stack, ImportOptions]:
    stack = open_stack(path)
    return stack, recall_options(stack.path) or ImportOptions()


class FileMenu(QMenu):
    def __init__(self, window: "LiveWindow") -> None:
        super().__init__("&File", window)
        self._window = window
        self._asking(
            "Open &rig", Mode.ExistingFile, self.open_path, "Rig files (*.toml);;All files (*)"
        )
        self.addAction(
            "&Simulated rig",
            lambda: window.tasks.start("Opening", simulated_source, window.switch_to),
        )
        self._asking("Open session or &folder", Mode.Directory, self.open_path)
        self._asking("&Open file", Mode.ExistingFile, self.open_path)
        self.recent = self.addMenu("R&ecent")
        self._settings = self.addAction(f"&Import settings{MORE}", self.change_import)
        self.addSeparator()
        add_item(self, "S&napshot", "Ctrl+S", self._take_snapshot)
        self.preview = Preview(window)
        add_item(self, "En&hance this frame", "E", partial(enhance_frame, window, self.preview))
        self.exports = self.addMenu("E&xport this view as")
        for name, suffix in EXPORTS.items():
            self.exports.addAction(name + MORE, partial(self._ask_for_export, name, suffix))
        self.addSeparator()
        self.models = self.addMenu("&Model")
        for name in shipped_models():
            self.models.addAction(name, partial(self._change_model, name))
        self.models.addAction(
            f"From a file{MORE}",
            lambda: file_dialog(
                window, "Open model", Mode.ExistingFile, self._change_model, "Models (*.onnx)"
            ).open(),
        )
        add_item(self, "&Quit", "Ctrl+Q", window.close)
        self.aboutToShow.connect(self._update)

    def open_path(self, text: str) -> None:
        """A rig file, a session, or anything that can be read as fields."""
        path = Path(text)
        window = self._window
        if window.refuses_to_switch():
            return
        if path.suffix.lower() == ".toml":
            window.tasks.start("Opening", partial(rig_source, path), window.switch_to)
        elif owning_session(path):
            window.tasks.start("Opening", partial(replay_source, path), window.switch_to)
        else:
            window.tasks.start("Opening", partial(_stack_and_options, path), self._preview)

    def change_import(self) -> None:
        """On a stack of its own, since the player goes on using the window's."""
        if foreign := self._window.source.foreign:
            self._window.tasks.start(
                "Opening", lambda: (open_stack(foreign.path), foreign.options), self._preview
            )

    def close_dialog(self) -> None:
        for dialog in self._window.findChildren(ImportDialog):
            if dialog.isVisible():
                dialog.reject()

    def _preview(self, opened: tuple[Stack, ImportOptions]) -> None:
        self.close_dialog()
        ImportDialog(self._window, *opened, self._window.theme.veil, self._play).open()

    def _play(self, reader: ForeignFieldReader, notes: list[str]) -> None:
        window, source = self._window, source_of(reader, notes)
        before, player = window.source.player, source.player
        if before and player and before.reel.path == reader.path:  # it keeps its place
            player.position, player.playing = (
                reader.cycle_near(before.position) or 0,
                before.playing,
            )
        window.switch_to(source)
        with window.notices.catching():
            remember_options(reader.path, reader.options)

    def _asking(
        self, text: str, mode: Mode, chosen: Callable[[str], None], kinds: str = ""
    ) -> None:
        title = text.replace("&", "")
        self.addAction(
            text + MORE, lambda: file_dialog(self._window, title, mode, chosen, kinds).open()
        )

    def _update(self) -> None:
        self.recent.clear()
        for path in preferences.recent_recordings():
            label = str(path).replace("&", "&&").replace("\t", " ")  # both mean something in a menu
            self.recent.addAction(label, partial(self.open_path, str(path)))
        self.recent.setEnabled(not self.recent.isEmpty())
        self._settings.setEnabled(self._window.source.foreign is not None)
        self.exports.setEnabled(self._window.source.player is not None)

    def _change_model(self, model: str) -> None:
        window = self._window
        window.tasks.start(
            "Loading the model",
            partial(open_denoiser, model),
            lambda denoiser: window.switch_to(window.source, denoiser),
        )

    def _ask_for_export(self, name: str, suffix: str) -> None:
        window = self._window
        name_part = Path(window.source.name).stem.replace(".", "-")
        stem = f"{name_part}-{window.display.look.view.value.lower()}"
        save_dialog(window, f"Export as {name}", stem, suffix, self._export)

    def _export(self, output: Path, force: bool) -> None:
        window, source = self._window, self._window.source
        if source.player is None:
            return
        path, model = source.player.reel.path, str(window.denoiser.path)
        options = source.options
        order = Order(
            output,
            window.display.look.view,
            brighten=window.display.look.auto_brightness,
            force=force,
        )

        def work() -> None:
            check_output(output, force, path, wants_folder(output))
            # Its own reel and denoiser, since the player goes on using the window's.
            with open_reel(path, options, lambda _: None) as reel:
                export = window.tasks.job = Export(reel, order)
                export.run(None if order.view is View.RAW else open_denoiser(model))

        window.tasks.start(
            "Exporting", work, lambda _: window.notices.advise(f"Exported to {output}.")
        )

    def _take_snapshot(self) -> None:
        with self._window.notices.catching():
            snapshot = Snapshot.of(self._window)
            path = snapshot.save("snapshot", snapshot.picture.pixels)
            self._window.notices.advise(f"Saved {path}.")
