"""The boxes beside the picture that every source has."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QGridLayout, QGroupBox, QLabel, QVBoxLayout

from icmos_app.lab.meter import Result
from icmos_app.lab.tables import NO_VALUE, figure_text
from icmos_app.pipeline.display import View
from icmos_app.pipeline.runner import StageReport
from icmos_app.window.controls import button, check_box, choices, row
from icmos_app.window.labels import hint, plain_label
from icmos_app.window.showing import Showing

VIEW_PURPOSE = "Denoised, raw or split view"


def view_panel(showing: Showing) -> QGroupBox:
    panel, display = QGroupBox("View"), showing.display
    views = [
        button(view.value, partial(display.change, view=view), VIEW_PURPOSE, view.value[0])
        for view in View
    ]
    brightness = check_box(
        "Automatic brightness",
        display.look.auto_brightness,
        lambda on: display.change(auto_brightness=on),
        "Automatic brightness, for the view only",
        "B",
    )
    column = QVBoxLayout(panel)
    column.addLayout(choices(panel, views, list(View).index(display.look.view)))
    detail = check_box(
        "Detail",
        display.look.detail,
        lambda on: display.change(detail=on),
        "Local contrast and sharpening, for the view only",
        "T",
    )
    column.addWidget(brightness)
    column.addLayout(switches := row(detail))
    if not showing.source.player:  # which has Pause
        freeze = partial(setattr, showing, "frozen")
        switches.addWidget(check_box("Freeze", False, freeze, "Freeze the picture", "Space"))
    return panel


class _Table(QGroupBox):
    def __init__(self, title: str, rows: Sequence[str], columns: Sequence[str], note: str) -> None:
        super().__init__(title)
        grid = QGridLayout(self)
        self.cells: dict[tuple[str, str], QLabel] = {}
        for y, name in enumerate(rows, start=1):
            grid.addWidget(plain_label(name), y, 0)
        for x, column in enumerate(columns, start=1):
            grid.addWidget(plain_label(column, figure=True), 0, x)
            for y, name in enumerate(rows, start=1):
                self.cells[name, column] = plain_label(NO_VALUE, figure=True)
                grid.addWidget(self.cells[name, column], y, x)
        grid.addWidget(hint(note), len(rows) + 1, 0, 1, len(columns) + 1)


class MetricsPanel(_Table):
    def __init__(self) -> None:
        note = "Drag the box onto a flat area. The Measure tab has many named regions."
        super().__init__("Noise in the box", ["Roughness", "RMSC"], ["Raw", "Denoised"], note)

    def show_result(self, result: Result | None) -> None:
        """None blanks them, because old figures would pass for live ones."""
        for (name, column), cell in self.cells.items():
            value = getattr(getattr(result, column.lower()), name.lower()) if result else None
            cell.setText(figure_text(name.lower(), value))


class StagesPanel(_Table):
    def __init__(self, reports: Sequence[StageReport]) -> None:
        note = "Acquire and Assemble count fields; the later stages count colour frames."
        names = [report.name.capitalize() for report in reports]
        super().__init__("Pipeline", names, ["ms", "Dropped"], note)

    def show_reports(self, reports: Sequence[StageReport]) -> None:
        for report in reports:
            self.cells[report.name.capitalize(), "ms"].setText(f"{report.milliseconds:.1f}")
            self.cells[report.name.capitalize(), "Dropped"].setText(str(report.dropped))
