"""The boxes beside the picture."""

from collections.abc import Callable, Sequence

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QButtonGroup, QCheckBox, QGridLayout, QGroupBox, QLabel

from icmos_app.pipeline.display import Display, Measured, View
from icmos_app.pipeline.runner import StageReport
from icmos_app.window.controls import key_button
from icmos_app.window.labels import NO_VALUE, lux_text, plain_label
from icmos_drivers.devices import Lamp
from icmos_drivers.rig import Rig


class _Choices(QGroupBox):
    """Buttons of which one is down, each with a key."""

    def __init__(
        self,
        title: str,
        keys: dict[str, str],
        chosen: str,
        columns: int,
        choose: Callable[[int], None],
    ) -> None:
        super().__init__(title)
        self.grid = QGridLayout(self)
        group = QButtonGroup(self)
        for index, (text, key) in enumerate(keys.items()):
            button = key_button(text, key)
            button.setCheckable(True)
            button.setChecked(text == chosen)
            group.addButton(button, index)
            self.grid.addWidget(button, *divmod(index, columns))
        group.idClicked.connect(choose)


def view_panel(display: Display) -> QGroupBox:
    views = list(View)
    keys = {view.value: view.value[0] for view in views}
    panel = _Choices(
        "View", keys, display.view.value, 3, lambda i: setattr(display, "view", views[i])
    )
    brightness = QCheckBox("Automatic brightness")
    brightness.setChecked(display.auto_brightness)
    brightness.setShortcut(QKeySequence("B"))
    brightness.setToolTip("Key: B. It changes the view only, never the measured figures.")
    brightness.toggled.connect(lambda on: setattr(display, "auto_brightness", on))
    panel.grid.addWidget(brightness, 1, 0, 1, 3)
    return panel


def light_panel(rig: Rig, lamp: Lamp) -> QGroupBox:
    levels = lamp.lux_levels
    keys = {lux_text(lux): str(key) for key, lux in enumerate(levels, start=1)}
    return _Choices(
        "Light level", keys, lux_text(lamp.lux), 2, lambda i: rig.request(lux=levels[i])
    )


class _Table(QGroupBox):
    def __init__(self, title: str, rows: Sequence[str], columns: Sequence[str]) -> None:
        super().__init__(title)
        self.grid = QGridLayout(self)
        self.cells: dict[tuple[str, str], QLabel] = {}
        for y, row in enumerate(rows, start=1):
            self.grid.addWidget(plain_label(row), y, 0)
        for x, column in enumerate(columns, start=1):
            self.grid.addWidget(plain_label(column, figure=True), 0, x)
            for y, row in enumerate(rows, start=1):
                self.cells[row, column] = plain_label(NO_VALUE, figure=True)
                self.grid.addWidget(self.cells[row, column], y, x)


class MetricsPanel(_Table):
    def __init__(self) -> None:
        super().__init__("Noise in the region", ["Roughness", "RMSC"], ["Raw", "Denoised"])
        self.place = plain_label()
        hint = plain_label("Drag the box to move it, or drag elsewhere to draw a new one.")
        hint.setWordWrap(True)
        hint.setEnabled(False)
        self.grid.addWidget(self.place, 3, 0, 1, 3)
        self.grid.addWidget(hint, 4, 0, 1, 3)

    def show_figures(self, measured: Measured | None) -> None:
        """None blanks them, because old figures would pass for live ones."""
        if measured is None:
            for cell in self.cells.values():
                cell.setText(NO_VALUE)
            return
        for column, metrics in (("Raw", measured.raw), ("Denoised", measured.denoised)):
            roughness = NO_VALUE if metrics.roughness is None else f"{metrics.roughness:.4f}"
            self.cells["Roughness", column].setText(roughness)
            self.cells["RMSC", column].setText(f"{metrics.rmsc:.2f}")
        x, y, width, height = measured.region
        self.place.setText(f"{width} \N{MULTIPLICATION SIGN} {height} pixels at {x}, {y}")


class StagesPanel(_Table):
    def __init__(self, reports: Sequence[StageReport]) -> None:
        super().__init__("Pipeline", [r.name.capitalize() for r in reports], ["ms", "Dropped"])
        self.setToolTip("Acquire and Assemble count fields; the later stages count colour frames.")

    def show_reports(self, reports: Sequence[StageReport]) -> None:
        for report in reports:
            self.cells[report.name.capitalize(), "ms"].setText(f"{report.milliseconds:.1f}")
            self.cells[report.name.capitalize(), "Dropped"].setText(str(report.dropped))
