"""The strip under a rig's picture, which records it."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import (
    QFileDialog,
    QGridLayout,
    QHBoxLayout,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from icmos_app import preferences
from icmos_app.errors import USER_ERRORS, explain
from icmos_app.files.output import unused_path
from icmos_app.session.recorder import LONGEST_PRE_TRIGGER_S, Recorder, Take
from icmos_app.window.controls import MORE, button, check_box, file_dialog
from icmos_app.window.habits import Habits
from icmos_app.window.labels import plain_label


class RecordBar(QWidget):
    advice = Signal(str)

    def __init__(self, recorder: Recorder, habits: Habits) -> None:
        super().__init__()
        self.recorder, self._folder = recorder, preferences.output_folder()
        self._awaited = False  # a recording's end is still to be announced
        self._markers = 0
        self._record = button("Record", self._toggle, "Start or stop recording", "Ctrl+R")
        self._record.setObjectName("record")
        self._record.setCheckable(True)
        self._mark = button("Marker", self._add_marker, "Mark this place in the recording", "M")
        self.status = plain_label()
        self.status.setMinimumWidth(1)
        self.notes = QLineEdit(placeholderText="Notes, or a marker's text")
        self.notes.returnPressed.connect(self._add_marker)
        self.pre_trigger = _seconds_box("Pre-trigger ", "No pre-trigger", LONGEST_PRE_TRIGGER_S)
        self.pre_trigger.setToolTip("Keep this much from before Record is pressed.")
        self.pre_trigger.valueChanged.connect(lambda s: setattr(recorder, "pre_trigger_s", s))
        self.limit = _seconds_box("Stop after ", "No time limit", 86_400)
        self.pre_trigger.valueChanged.connect(partial(setattr, habits, "pre_trigger_s"))
        self.pre_trigger.setValue(habits.pre_trigger_s)
        self.movie = check_box("MP4 too", habits.movie, partial(setattr, habits, "movie"))
        choose = button(f"Folder{MORE}", self._choose_folder)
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
        self._record.setText("Stop" if busy else "Record")
        self._record.setChecked(busy)
        self._mark.setEnabled(busy)
        for option in self._options:
            option.setEnabled(not busy)
        if recording and busy:
            self.status.setText(
                f"{'Finishing' if recording.ended else 'Recording'}: {recording.status()}"
            )
            return
        at_home = self._folder.is_relative_to(Path.home())
        short = Path("~", self._folder.relative_to(Path.home())) if at_home else self._folder
        folder = self.fontMetrics().elidedText(
            str(short), Qt.TextElideMode.ElideMiddle, self.status.width() // 2
        )
        self.status.setText(f"Sessions and snapshots go to {folder}")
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
