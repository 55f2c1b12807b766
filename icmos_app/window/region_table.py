"""The list of regions, with each one's figures."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from icmos_app.lab.meter import Result
from icmos_app.lab.setup import LONGEST_NAME
from icmos_app.lab.tables import figure_text
from icmos_app.window.region_editor import RegionEditor

COLUMNS = {"roughness": "Roughness", "rmsc": "RMSC", "mean": "Mean", "snr_db": "SNR, dB"}
ARROW = " \N{RIGHTWARDS ARROW} "


def pair_text(figure: str, raw: float | None, denoised: float | None) -> str:
    return ARROW.join(figure_text(figure, value) for value in (raw, denoised))


class RegionTable(QTableWidget):
    advice = Signal(str)

    def __init__(self, editor: RegionEditor) -> None:
        super().__init__(0, 1 + len(COLUMNS))
        self._editor = editor
        self.setHorizontalHeaderLabels(["Region", *COLUMNS.values()])
        self.horizontalHeader().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.horizontalHeader().setHighlightSections(False)
        widths = [
            self.fontMetrics().horizontalAdvance(pair_text(figure, widest, widest)) + 12
            for figure, widest in zip(COLUMNS, (0, 10, 100, 10), strict=True)
        ]
        for column, width in enumerate(widths, start=1):
            self.setColumnWidth(column, width)
        self.setMinimumSize(sum(widths) + 120, 120)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.setWordWrap(False)
        self.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.setEditTriggers(QTableWidget.EditTrigger.DoubleClicked)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # or it would take the letters as a search
        self.cellPressed.connect(editor.select)
        self.itemChanged.connect(self._rename)
        editor.changed.connect(self._show_areas)
        self._show_areas()

    def show_results(self, results: Sequence[Result]) -> None:
        found = {result.area.name: result for result in results}
        for y, area in enumerate(self._editor.areas):
            texts = [""] * len(COLUMNS)
            if result := found.get(area.name):
                figures = ["mtf50"] if area.edge else COLUMNS
                sides = (result.raw, result.denoised)
                pairs = [pair_text(name, *(getattr(s, name) for s in sides)) for name in figures]
                texts[: len(pairs)] = [f"MTF50 {pairs[0]} cycles a pixel"] if area.edge else pairs
            for x, text in enumerate(texts, start=1):
                self._cell(y, x).setText(text)

    def _show_areas(self) -> None:
        areas = self._editor.areas
        self.blockSignals(True)
        self.setRowCount(len(areas))
        self.clearSpans()
        for y, area in enumerate(areas):
            self._cell(y, 0).setText(area.name)
            if area.edge:
                self.setSpan(y, 1, 1, len(COLUMNS))
        self.blockSignals(False)
        self.setCurrentCell(self._editor.selected, 0)

    def _cell(self, y: int, x: int) -> QTableWidgetItem:
        if (item := self.item(y, x)) is None:
            item = QTableWidgetItem()
            if x:
                item.setFlags(item.flags() & ~Qt.ItemFlag.ItemIsEditable)
                item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
            self.setItem(y, x, item)
        return item

    def _rename(self, item: QTableWidgetItem) -> None:
        if item.column():
            return
        areas, name = list(self._editor.areas), " ".join(item.text().split())
        others = {area.name for index, area in enumerate(areas) if index != item.row()}
        if 0 < len(name) <= LONGEST_NAME and name not in others:
            areas[item.row()] = replace(areas[item.row()], name=name)
        else:
            self.advice.emit(
                f"A region needs a name of its own, of 1 to {LONGEST_NAME} characters."
            )
        self._editor.set_areas(areas)
