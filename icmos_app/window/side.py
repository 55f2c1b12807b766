"""The column of boxes beside the picture, for one source."""

from collections.abc import Sequence

from PySide6.QtWidgets import QVBoxLayout, QWidget

from icmos_app.pipeline.display import Display, Measured
from icmos_app.pipeline.runner import StageReport
from icmos_app.window.panels import MetricsPanel, StagesPanel, light_panel, view_panel
from icmos_app.window.rig_panels import CameraPanel, PhasePanel
from icmos_drivers.rig import Rig


class SideColumn(QWidget):
    def __init__(self, rig: Rig | None, display: Display, reports: Sequence[StageReport]) -> None:
        super().__init__()
        self.metrics, self.stages = MetricsPanel(), StagesPanel(reports)
        self.camera = CameraPanel(rig) if rig else None
        self.phase = PhasePanel(rig) if rig and rig.steps_by_itself else None
        light = light_panel(rig, rig.parts.lamp) if rig and rig.parts.lamp else None
        column = QVBoxLayout(self)
        for panel in (
            view_panel(display),
            self.phase,
            light,
            self.metrics,
            self.camera,
            self.stages,
        ):
            if panel:
                column.addWidget(panel)
        column.addStretch()

    def refresh(self, measured: Measured | None, reports: Sequence[StageReport]) -> None:
        self.metrics.show_figures(measured)
        self.stages.show_reports(reports)
        if self.camera:
            self.camera.refresh()
