"""The Measure tab: regions and their figures, the strip chart, and the protocol."""

from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QComboBox, QSizePolicy, QVBoxLayout, QWidget

from icmos_app.files.output import new_file
from icmos_app.lab.meter import mean_fall, mean_of
from icmos_app.lab.tables import figure_text, write_csv
from icmos_app.pipeline.frame import Frame
from icmos_app.window.controls import MORE, button, row, save_dialog
from icmos_app.window.lab_panels import ProtocolPanel
from icmos_app.window.labels import hint, plain_label
from icmos_app.window.live_meter import LiveMeter
from icmos_app.window.region_table import ARROW, COLUMNS, RegionTable, pair_text
from icmos_app.window.region_tools import RegionTools

if TYPE_CHECKING:
    from icmos_app.window.main import LiveWindow
    from icmos_app.window.strip_chart import StripChart

SQUEEZABLE = QSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
CHARTED = {**COLUMNS, "ciede2000": "Colour error", "mtf50": "MTF50"}


class MeasureTab(QWidget):
    """It measures only while it is on show, so that an operator pays nothing for it."""

    def __init__(self, window: "LiveWindow") -> None:
        super().__init__()
        self._window, self._editor, self.meter = window, window.regions, LiveMeter()
        self.tools, self.table = RegionTools(window), RegionTable(window.regions)
        self.table.setSizePolicy(SQUEEZABLE)
        self.table.advice.connect(window.notices.advise)
        self.summary, self.figure = plain_label(wrap=True), QComboBox()
        self.figure.addItems(list(CHARTED.values()))
        self.figure.activated.connect(self._show_chart)
        self.chart: StripChart | None = None
        self._chart_title = hint("")
        bench = window.source.bench
        self.protocol = ProtocolPanel(window, bench) if bench else None
        export = button(
            f"Export CSV{MORE}", self._ask_for_file, "Every figure measured in this tab"
        )

        self._column = column = QVBoxLayout(self)
        column.addWidget(self.tools)
        note = f"Drag on the picture to draw; double-click a name to change it. Raw{ARROW}denoised:"
        column.addWidget(hint(note))
        column.addWidget(self.table, 2)
        column.addWidget(self.summary)
        column.addLayout(chart_row := row(self.figure, self._chart_title, export))
        chart_row.setStretch(1, 1)
        if self.protocol:
            column.addWidget(self.protocol)
        self._editor.changed.connect(self._show_results)

    def showEvent(self, event: QShowEvent) -> None:
        if self.chart is None:
            from icmos_app.window.strip_chart import StripChart

            self.chart = StripChart()
            self.chart.wear(self._window.theme)
            self.chart.setSizePolicy(SQUEEZABLE)
            self._column.insertWidget(5, self.chart, 1)

    def refresh(self, frame: Frame | None) -> None:
        if self.protocol:
            self.protocol.refresh()
        frame = frame if self.isVisibleTo(self._window) else None
        if self.meter.poll(frame, self._editor.areas, self._window.showing.held):
            self._show_results()
            if frame:
                self.tools.watch(frame)
        if self.chart:
            self.chart.wear(self._window.theme)

    def _show_results(self) -> None:
        results = self.meter.results
        self.table.show_results(results)
        fall = figure_text("fall", mean_fall(results))
        errors = mean_of(results, "ciede2000")
        colour = "lay the checker" if None in errors else pair_text("ciede2000", *errors)
        text = f"Roughness falls {fall} times.    Colour error, CIEDE2000: {colour}"
        self.summary.setText(text if results else "")
        self._show_chart()

    def _show_chart(self) -> None:
        name = self._editor.current.name if self._editor.current else ""
        self._chart_title.setText(name and f"of {name}; the dim line is raw")
        if self.chart:
            self.chart.show_log(self.meter.log, name, list(CHARTED)[self.figure.currentIndex()])

    def _ask_for_file(self) -> None:
        if any(sample.results for sample in self.meter.log):
            save_dialog(self, "Export the figures", "figures", ".csv", self._export)
        else:
            self._window.notices.advise("Nothing has been measured yet. Draw a region first.")

    def _export(self, path: Path, force: bool) -> None:
        window, rows, simulated = self._window, self.meter.rows(), self._window.source.simulated

        def work() -> None:
            with new_file(path, force) as scratch:
                write_csv(scratch, ({**row, "simulated": simulated} for row in rows))

        window.tasks.start("Exporting", work, lambda _: window.notices.advise(f"Saved {path}."))
