"""The strip under a rig's picture, which records it."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QFileDialog,
    QGridLayout,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QSpinBox,
    QWidget,
)

from icmos_app import preferences
from icmos_app.errors import USER_ERRORS, explain
from icmos_app.files.output import unused_path
from icmos_app.session.recorder import LONGEST_PRE_TRIGGER_S, Recorder, Take
from icmos_app.window.controls import file_dialog, key_button, retitle
from icmos_app.window.labels import plain_label


class RecordBar(QWidget):
    advice = Signal(str)

    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self.recorder, self._folder = recorder, preferences.output_folder()
        self._awaited = False  # a recording's end is still to be announced
        self._markers = 0
        self._record = key_button("Record", "Ctrl+R", self._toggle)
        self._mark = key_button("Marker", "M", self._add_marker)
        self.status = plain_label()
        self.status.setMinimumWidth(1)
        self.notes = QLineEdit(placeholderText="Notes for the session, or the next marker's text")
        self.notes.returnPressed.connect(self._add_marker)
        self.pre_trigger = _seconds_box("Pre-trigger ", "No pre-trigger", LONGEST_PRE_TRIGGER_S)
        self.pre_trigger.setToolTip("Keep this much from before Record is pressed.")
        self.pre_trigger.valueChanged.connect(lambda s: setattr(recorder, "pre_trigger_s", s))
        self.limit = _seconds_box("Stop after ", "No time limit", 86_400)
        self.movie, choose = QCheckBox("MP4 too"), QPushButton("Folder\N{HORIZONTAL ELLIPSIS}")
        choose.clicked.connect(self._choose_folder)
        self._options = (self.pre_trigger, self.limit, self.movie, choose)

        grid, options = QGridLayout(self), QHBoxLayout()
        for option in self._options:
            options.addWidget(option)
        grid.addWidget(self._record, 0, 0)
        grid.addWidget(self.status, 0, 1, 1, 2)
        grid.addWidget(self._mark, 1, 0)
        grid.addWidget(self.notes, 1, 1)
        grid.addLayout(options, 1, 2)
        grid.setColumnStretch(1, 1)

    def refresh(self) -> None:
        recording, busy = self.recorder.recording, self.recorder.busy
        retitle(self._record, "Stop" if busy else "Record")
        self._record.setStyleSheet("background: #b3261e" if busy else "")
        self._mark.setEnabled(busy)
        for option in self._options:
            option.setEnabled(not busy)
        if recording and busy:
            self.status.setText(
                f"{'Finishing' if recording.ended else 'Recording'}: {recording.status()}"
            )
            return
        self.status.setText(f"Sessions and snapshots go to {self._folder}")
        if recording and self._awaited:
            self._awaited = False
            self.recorder.close()
            if recording.fields:
                preferences.remember_recording(recording.folder)
            self.advice.emit(self.recorder.summary())

    def _toggle(self) -> None:
        if self.recorder.recording and self.recorder.busy:
            self.recorder.recording.stop()
            return
        take = Take(
            unused_path(self._folder, "session"),
            self.limit.value() or None,
            self.notes.text(),
            self.movie.isChecked(),
        )
        try:
            self.recorder.start(take)
        except USER_ERRORS as error:
            self.advice.emit(f"Cannot record. {explain(error)}")
            return
        self._awaited, self._markers = True, 0
        self.notes.clear()
        self.notes.clearFocus()
        self.refresh()

    def _add_marker(self) -> None:
        self.notes.clearFocus()
        if self.recorder.busy:
            self._markers += 1
            text = self.notes.text() or f"Marker {self._markers}"
            self.recorder.mark(text)
            self.notes.clear()
            self.advice.emit(f"Marked: {text}")

    def _choose_folder(self) -> None:
        def use(path: str) -> None:
            self._folder = Path(path)
            preferences.remember_output_folder(self._folder)

        file_dialog(
            self, "Folder for sessions and snapshots", QFileDialog.FileMode.Directory, use
        ).open()


def _seconds_box(prefix: str, when_zero: str, highest: int) -> QSpinBox:
    box = QSpinBox(prefix=prefix, suffix=" s", maximum=highest)
    box.setSpecialValueText(when_zero)
    box.editingFinished.connect(box.clearFocus)  # so that the single-key shortcuts work again
    return box
