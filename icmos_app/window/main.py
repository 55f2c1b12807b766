"""The live window: watches a running pipeline, and passes the operator's choices to it."""

import time

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QHBoxLayout, QMainWindow, QVBoxLayout, QWidget

from icmos_app.errors import explain
from icmos_app.pipeline.display import Display, Picture
from icmos_app.pipeline.runner import Pipeline, StageReport
from icmos_app.sources import Source
from icmos_app.window.labels import plain_label
from icmos_app.window.pace import Pace
from icmos_app.window.panels import MetricsPanel, StagesPanel, light_panel, view_panel
from icmos_app.window.video import VideoView

POLL_MS = 4
FIGURES_MS = 250  # slow enough to read
SIDE_WIDTH = 290


class LiveWindow(QMainWindow):
    def __init__(self, source: Source, pipeline: Pipeline, display: Display, denoiser: str) -> None:
        super().__init__()
        self._pipeline, self.pace = pipeline, Pace()
        self._received_s = time.monotonic()
        self.setWindowTitle(f"{source.name} \N{EM DASH} icmos")

        self.video = VideoView(source.caution)
        self.video.region_changed.connect(lambda region: setattr(display, "region", region))
        self.video.painted.connect(self._note_painted)
        self.notice = plain_label()
        self.notice.setObjectName("notice")
        self.notice.setWordWrap(True)
        self.notice.hide()
        self.metrics, self.stages = MetricsPanel(), StagesPanel(self._reports())
        self.rate, self.device = plain_label(), plain_label(f"Denoiser: {denoiser}")
        self.device.setToolTip(denoiser.replace("<", "&lt;"))
        self.device.setMinimumWidth(1)  # a long reason for having no CUDA must not widen the window
        self.statusBar().addWidget(self.rate, 1)
        self.statusBar().addPermanentWidget(self.device)
        lights = [light_panel(source.lamp)] if source.lamp else []
        self._lay_out([view_panel(display), *lights, self.metrics, self.stages])

        for interval_ms, slot in (
            (POLL_MS, self._take_picture),
            (FIGURES_MS, self.refresh_figures),
        ):
            timer = QTimer(self, interval=interval_ms, timerType=Qt.TimerType.PreciseTimer)
            timer.timeout.connect(slot)
            timer.start()
        self.refresh_figures()

    def _lay_out(self, panels: list[QWidget]) -> None:
        side = QWidget()
        side.setFixedWidth(SIDE_WIDTH)
        column = QVBoxLayout(side)
        for panel in panels:
            column.addWidget(panel)
        column.addStretch()
        row = QHBoxLayout()
        row.addWidget(self.video)
        row.addWidget(side)
        centre = QWidget()
        self.setCentralWidget(centre)
        whole = QVBoxLayout(centre)
        whole.setContentsMargins(0, 0, 0, 0)
        whole.setSpacing(0)
        whole.addWidget(self.notice)
        whole.addLayout(row)

    def _take_picture(self) -> None:
        if picture := self._pipeline.output.take():
            self._received_s = time.monotonic()
            self.video.show_picture(picture)

    def _note_painted(self, picture: Picture) -> None:
        self.pace.note(picture.measured.frame.raw.last.arrived_s)

    def _reports(self) -> list[StageReport]:
        *earlier, show = self._pipeline.report()
        unseen = show.dropped + self._pipeline.output.dropped
        return [*earlier, StageReport(show.name, show.done, unseen, show.milliseconds)]

    def refresh_figures(self) -> None:
        picture, age_s = self.video.picture, time.monotonic() - self._received_s
        alarm = ""
        if failure := self._pipeline.failure:
            alarm = "STOPPED"
            self.notice.setText(f"The {failure.stage} stage has failed. {explain(failure.error)}")
            self.notice.show()
        elif picture is None:
            alarm = "Waiting for the first picture"
        elif age_s > self.pace.patience_s:
            alarm = f"STALE: no new picture for {age_s:.0f} s"
        self.video.set_alarm(alarm)
        self.metrics.show_figures(picture.measured if picture and not alarm else None)

        reports = self._reports()
        self.stages.show_reports(reports)
        fields, frames = (sum(r.dropped for r in part) for part in (reports[:2], reports[2:]))
        pace = f"{self.pace.frames_per_s:.1f} frames/s    delay {1e3 * self.pace.delay_s:.0f} ms"
        self.rate.setText(
            f" {'No video' if alarm else pace}    dropped: {fields} fields, {frames} frames"
        )
