"""The tabs beside the picture, for one source."""

from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QScrollArea, QTabWidget, QVBoxLayout, QWidget

from icmos_app.pipeline.display import Picture
from icmos_app.window.controls import button
from icmos_app.window.import_panel import ImportPanel
from icmos_app.window.lab_panels import CalibrationPanel
from icmos_app.window.live_meter import LiveMeter
from icmos_app.window.measure_tab import MeasureTab
from icmos_app.window.mode_panel import ModePanel
from icmos_app.window.panels import MetricsPanel, StagesPanel, view_panel
from icmos_app.window.picture_panels import TonePanel, plane_panel
from icmos_app.window.rig_panels import CameraPanel, PhasePanel

if TYPE_CHECKING:
    from icmos_app.window.main import LiveWindow

WATCH, MEASURE, CALIBRATE = "Watch", "Measure", "Calibrate"


class SideTabs(QTabWidget):
    def __init__(self, window: "LiveWindow") -> None:
        super().__init__()
        self._window, self._meter = window, LiveMeter()
        showing, bench, rig = window.showing, window.source.bench, window.source.rig
        self.metrics, self.stages = MetricsPanel(), StagesPanel(showing.reports())
        self.tone, self.measure = TonePanel(window.display), MeasureTab(window)
        self.camera = CameraPanel(bench) if bench else None
        self.modes = ModePanel(bench, window.notices, self._box_colour) if bench else None
        self.calibration = CalibrationPanel(window, bench) if bench else None
        self.phase = PhasePanel(rig) if rig and rig.steps_by_itself else None
        if self.phase:
            self.phase.advice.connect(window.notices.advise)

        foreign, player = window.source.foreign, window.source.player
        self.file = (
            ImportPanel(foreign, player, window.file_menu.change_import)
            if foreign and player
            else None
        )
        if self.file:
            self.file.advice.connect(window.notices.advise)

        self._add(
            WATCH,
            _column(
                view_panel(showing), self.file, self.phase, self.modes, self.camera, self.metrics
            ),
        )
        self._add("Picture", _column(plane_panel(window.display), self.tone))
        self._add(MEASURE, self.measure)
        if self.calibration:
            lay = button("Lay the checker's regions", self.measure.tools.ask_for_corners)
            self._add(CALIBRATE, _column(self.calibration, lay))
        self._add("Status", _column(self.stages, self.camera.losses if self.camera else None))
        self.setDocumentMode(True)
        self.setUsesScrollButtons(False)
        self.tabBar().setFocusPolicy(Qt.FocusPolicy.NoFocus)

    @property
    def tab(self) -> str:
        return self.tabText(self.currentIndex())

    def open_tab(self, name: str) -> None:
        self.setCurrentIndex(next((i for i in range(self.count()) if self.tabText(i) == name), 0))

    def narrowest(self) -> int:
        """The width below which the present tab would be clipped."""
        page = self.currentWidget()
        assert isinstance(page, QScrollArea)
        content = page.widget().minimumSizeHint().width()  # type: ignore[union-attr]
        return max(
            content + page.verticalScrollBar().sizeHint().width(), self.tabBar().sizeHint().width()
        )

    def refresh(self, picture: Picture | None) -> None:
        window, frame = self._window, picture.measured.frame if picture else None
        if self._meter.poll(
            frame if self.metrics.isVisibleTo(window) else None,
            window.probe.areas,
            window.showing.held,
        ):
            self.metrics.show_result(next(iter(self._meter.results), None))
        self.measure.refresh(frame)
        self.stages.show_reports(window.showing.reports())
        if self.tone.isVisibleTo(window):
            self.tone.histogram.inks = window.theme.channels
            self.tone.histogram.show_picture(picture)
        if self.camera:
            self.camera.refresh(window.showing.newest)
        for panel in (self.modes, self.calibration):
            if panel:
                panel.refresh()

    def finish(self) -> None:
        self._meter.close()
        self.measure.meter.close()

    def _add(self, title: str, content: QWidget) -> None:
        page = QScrollArea(widgetResizable=True)
        page.setFrameShape(QFrame.Shape.NoFrame)
        page.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        page.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        page.setWidget(content)
        self.addTab(page, title)

    def _box_colour(self) -> np.ndarray:
        fields = self._window.frame().raw.fields
        return np.asarray(self._window.probe.areas[0].box.cut(fields).mean(axis=(1, 2)))


def _column(*panels: QWidget | None) -> QWidget:
    column = QVBoxLayout(content := QWidget())
    for panel in filter(None, panels):
        column.addWidget(panel)
    column.addStretch()
    return content
