"""The boxes that start a measurement or a calibration, which then run beside the video."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QCheckBox, QFileDialog, QGridLayout, QGroupBox, QLineEdit, QVBoxLayout

from icmos_app import preferences
from icmos_app.files.output import unused_path
from icmos_app.lab.bench import Bench
from icmos_app.lab.calibrating import Calibrating
from icmos_app.lab.calibration_file import read_calibration
from icmos_app.lab.procedure import Guide
from icmos_app.lab.protocol import RECORDINGS, REPORT, Measuring, Plan
from icmos_app.lab.setup import Mode
from icmos_app.models import open_denoiser
from icmos_app.window.controls import MORE, button, file_dialog, row, text_box
from icmos_app.window.labels import hint, plain_label

if TYPE_CHECKING:
    from icmos_app.window.main import LiveWindow

STEP_TITLES = {
    "dark": "Lens capped: dark frame, hot pixels",
    "flat": "White card: flat field for each colour",
    "colour": "Checker: leak, white balance, matrix",
}


class _LabPanel(QGroupBox):
    def __init__(self, title: str, window: "LiveWindow", bench: Bench) -> None:
        super().__init__(title)
        self._window, self._bench = window, bench

    def _start(self, title: str, work: Callable[[Guide], Any], then: Callable[[Any], None]) -> None:
        window, guide = self._window, Guide(title)
        if window.showing.recorder and window.showing.recorder.busy:
            window.notices.advise("Stop the recording first.")
        else:
            window.notices.advise("")
            window.tasks.start(title, partial(work, guide), then, guide)


class ProtocolPanel(_LabPanel):
    def __init__(self, window: "LiveWindow", bench: Bench) -> None:
        super().__init__("Illuminant protocol", window, bench)
        self.report: Path | None = None
        self.tube_gain = self._saved_text("tube_gain", "Tube gain, as set by hand")
        self.notes = self._saved_text("notes", "Notes for the report")
        self._run = button(
            "Measure every mode", self._measure, "Record each mode, and write a report"
        )
        self._open = button("Open the report", self._open_report)
        grid = QGridLayout(self)
        for index, widget in enumerate((self.tube_gain, self.notes, self._run, self._open)):
            grid.addWidget(widget, *divmod(index, 2))

    def refresh(self) -> None:
        self._run.setEnabled(not self._bench.locked)
        self._open.setEnabled(self.report is not None)

    def _saved_text(self, key: str, title: str) -> QLineEdit:
        def save() -> None:
            with self._window.notices.catching():
                if box.text() != getattr(self._bench.setup, key):
                    self._bench.save_text(**{key: box.text()})

        box = text_box(getattr(self._bench.setup, key), title)
        box.setToolTip(title)
        box.editingFinished.connect(save)
        return box

    def _measure(self) -> None:
        window, bench, showing = self._window, self._bench, self._window.showing
        if not (self.tube_gain.text().strip() or window.source.simulated):
            window.notices.advise("Type the tube's gain first: only you can read it off the tube.")
            self.tube_gain.setFocus()
            return
        setup = bench.setup.changed(tube_gain=self.tube_gain.text(), notes=self.notes.text())
        plan, model = Plan(setup=setup.with_areas(window.regions.areas)), str(window.denoiser.path)
        folder = unused_path(preferences.output_folder(), "measurement")

        def work(guide: Guide) -> str:
            from icmos_app.lab.analysis import analyse
            from icmos_app.lab.report import headlines, write_results

            assert showing.recorder
            job = Measuring(bench, showing.feed, guide)
            done = job.record(showing.recorder, folder, plan, setup.modes)
            denoiser = open_denoiser(model)  # its own, since the video goes on
            levels = analyse(done, folder / RECORDINGS, denoiser, guide)
            guide.begin("Writing the report")
            write_results(folder, done, levels, denoiser, force=False)
            return "; ".join(headlines(levels))

        def finish(summary: str) -> None:
            self.report = folder / REPORT
            window.notices.advise(f"{summary}. The report and the table are in {folder}.")

        self._start("The measurement", work, finish)

    def _open_report(self) -> None:
        if not QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.report))):
            self._window.notices.advise(f"No browser answered. Open {self.report} in one.")


class CalibrationPanel(_LabPanel):
    def __init__(self, window: "LiveWindow", bench: Bench) -> None:
        super().__init__("Calibration", window, bench)
        self.in_use, self.findings = plain_label(wrap=True), plain_label(wrap=True)
        self.steps = {step: QCheckBox(title) for step, title in STEP_TITLES.items()}
        self._only = QCheckBox("For the present mode alone")
        column = QVBoxLayout(self)
        column.addWidget(self.in_use)
        column.addWidget(
            hint("icmos asks for each ticked step in turn, in the bar above the picture.")
        )
        for box in self.steps.values():
            box.setChecked(True)
            column.addWidget(box)
        column.addSpacing(8)
        column.addWidget(self._only)
        column.addWidget(button("Start calibrating", self._calibrate))
        others = [
            button(f"Load{MORE}", self._ask_for_file, "Go back to an earlier calibration"),
            button("Use none", partial(self._use, ""), "See the rig's defects"),
        ]
        if bench.built_in:
            others.append(
                button(
                    "Use built-in", partial(self._use, None), "The simulator's exact calibration"
                )
            )
        column.addLayout(row(*others))
        column.addWidget(self.findings)

    def refresh(self) -> None:
        rig = self._bench.rig
        calibration = None if rig.refusal else rig.settings.profile.calibration
        self.in_use.setText(f"In use: {calibration.name if calibration else 'none'}.")
        self._only.setEnabled(self._bench.mode is not None)
        self.setEnabled(not self._bench.locked)

    def _mode(self) -> Mode | None:
        return self._bench.mode if self._only.isChecked() else None

    def _use(self, name: str | None) -> None:
        with self._window.notices.catching():
            self._bench.use_calibration(name, self._mode())

    def _calibrate(self) -> None:
        window, mode = self._window, self._mode()
        if not (steps := [step for step, box in self.steps.items() if box.isChecked()]):
            window.notices.advise("Tick at least one step.")
            return

        def work(guide: Guide) -> tuple[Path, list[str]]:
            job = Calibrating(self._bench, window.showing.feed, guide)
            return job.run(mode, steps, lambda _: window.regions.areas), job.findings

        self._start("The calibration", work, self._finish)

    def _ask_for_file(self) -> None:
        mode = QFileDialog.FileMode.ExistingFile
        dialog = file_dialog(self, "Load a calibration", mode, self._load, "Calibrations (*.tif)")
        dialog.setDirectory(str(self._bench.path.parent))
        dialog.open()

    def _load(self, name: str) -> None:
        feed, mode = self._window.showing.feed, self._mode()

        def work(guide: Guide) -> tuple[Path, list[str]]:
            return Calibrating(self._bench, feed, guide).adopt(
                read_calibration(Path(name)), mode
            ), []

        self._start("Loading", work, self._finish)

    def _finish(self, outcome: tuple[Path, list[str]]) -> None:
        self.findings.setText("\n".join(outcome[1]))
        self._window.notices.advise(f"Saved {outcome[0]}, which is now in use.")
