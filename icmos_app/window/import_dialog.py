"""Previews another program's file, and lets the user say how it is to be read."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QColor, QImage, QPainter, QPixmap
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QGridLayout, QLabel, QWidget

from icmos_app.errors import explain, without_hint
from icmos_app.export.render import cautions, stamped
from icmos_app.files.foreign import ForeignFieldReader
from icmos_app.files.options import ImportOptions
from icmos_app.pipeline.brightness import brightening
from icmos_app.pipeline.colour import matrix_for
from icmos_app.pipeline.correct import to_linear
from icmos_app.pipeline.pixels import to_screen
from icmos_app.readers.base import Stack
from icmos_app.window.controls import button
from icmos_app.window.import_form import ImportForm
from icmos_app.window.labels import hint, plain_label

PREVIEW_SIZE = QSize(480, 384)
POLL_MS = 30

Chosen = Callable[[ForeignFieldReader, list[str]], object]


@dataclass(frozen=True, slots=True)
class _Trial:
    reader: ForeignFieldReader
    notes: list[str]
    image: NDArray[np.uint8]  # (height, width, 4), blue first


class ImportDialog(QDialog):
    """It owns `stack` until it gives `chosen` a reader of it, with the notes on that."""

    def __init__(
        self, parent: QWidget, stack: Stack, options: ImportOptions, veil: int, chosen: Chosen
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Open {stack.path.absolute().name}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._stack, self._veil, self._chosen = stack, veil, chosen
        self._worker = ThreadPoolExecutor(1, "icmos-preview")
        self._running: tuple[ImportOptions, Future[_Trial]] | None = None
        self._shown: ImportOptions | None = None
        self._trial: _Trial | None = None

        self.picture = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self.picture.setFixedSize(PREVIEW_SIZE)
        self.form, self.notes = ImportForm(stack, options), plain_label(wrap=True)
        self.notes.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.form.changed.connect(self._poll)
        buttons = QDialogButtonBox()
        self.open_button = button("Open", self.accept)
        buttons.addButton(self.open_button, QDialogButtonBox.ButtonRole.ActionRole)
        buttons.addButton(button("Cancel", self.reject), QDialogButtonBox.ButtonRole.ActionRole)
        self.open_button.setDefault(True)
        grid = QGridLayout(self)
        grid.addWidget(self.picture, 0, 0)
        grid.addWidget(hint("The first frame, brightened and not yet denoised."), 1, 0)
        grid.addWidget(self.form, 0, 1, 2, 1)
        grid.addWidget(self.notes, 2, 0, 1, 2)
        grid.addWidget(buttons, 3, 0, 1, 2)
        grid.setRowStretch(2, 1)
        self.resize(880, 600)
        self._timer = QTimer(self, interval=POLL_MS)
        self._timer.timeout.connect(self._poll)
        self._timer.start()
        self._poll()

    def done(self, result: int) -> None:
        self._timer.stop()
        self._worker.shutdown()
        super().done(result)
        if result == QDialog.DialogCode.Accepted and self._trial:
            self._chosen(self._trial.reader, self._trial.notes)
        else:
            self._stack.close()

    def _poll(self) -> None:
        """One trial at a time, since they share the stack."""
        if self._running and self._running[1].done():
            (self._shown, future), self._running = self._running, None
            self._show(future)
        wanted = self.form.options()
        if not self._running and wanted != self._shown:
            self._running = wanted, self._worker.submit(_try, self._stack, wanted)
        self.open_button.setEnabled(self._trial is not None and not self._running)

    def _show(self, future: Future[_Trial]) -> None:
        if error := future.exception():
            self._trial = None
            self.picture.setText("No picture with these settings")
            self.notes.setText(explain(error))
            return
        self._trial = trial = future.result()
        self.notes.setText("\n".join(map(without_hint, trial.notes)))
        self.form.show_in_use(trial.reader)
        height, width, _ = trial.image.shape
        shown = QPixmap(QImage(trial.image.data, width, height, QImage.Format.Format_RGB32).copy())
        with QPainter(shown) as painter:
            painter.fillRect(shown.rect(), QColor(0, 0, 0, self._veil))
        self.picture.setPixmap(shown)


def _try(stack: Stack, options: ImportOptions) -> _Trial:
    notes: list[str] = []
    reader = ForeignFieldReader(stack, options, notes.append)
    fields = list(reader.fields_of([next(reader.cycles())]))
    size = (
        QSize(reader.width, reader.height)
        .scaled(PREVIEW_SIZE, Qt.AspectRatioMode.KeepAspectRatio)
        .expandedTo(QSize(1, 1))
    )
    small = np.stack(
        [
            cv2.resize(plane, (size.width(), size.height()), interpolation=cv2.INTER_AREA)
            for plane in to_linear(fields)
        ]
    )
    pixels = np.empty(small.shape[1:], np.uint32)
    matrix = matrix_for(fields[0])
    to_screen(small, brightening(small, matrix, None), pixels, range(size.width()), matrix)
    return _Trial(
        reader, notes, stamped(pixels, cautions(bool(reader.simulated), fields[0].verified))
    )
