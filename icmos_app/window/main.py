"""The live window: runs a pipeline on one source at a time, and shows how it is doing."""

import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import (
    QFileDialog,
    QFrame,
    QHBoxLayout,
    QMainWindow,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from icmos_app.errors import USER_ERRORS, explain
from icmos_app.pipeline.denoise import denoising_pipeline
from icmos_app.pipeline.display import Display, Picture
from icmos_app.pipeline.runner import Failure, StageReport
from icmos_app.preferences import remember_rig
from icmos_app.sources import Source, rig_source, simulated_source
from icmos_app.window.labels import plain_label
from icmos_app.window.notices import NoticeBar
from icmos_app.window.pace import Pace
from icmos_app.window.side import SideColumn
from icmos_app.window.video import VideoView
from icmos_drivers.rig import TUBE_WARNING
from icmos_models.denoiser import Denoiser

POLL_MS = 4
FIGURES_MS = 250  # slow enough to read
SIDE_WIDTH = 300


class LiveWindow(QMainWindow):
    def __init__(self, denoiser: Denoiser) -> None:
        super().__init__()
        self._denoiser = denoiser
        self.playing = ExitStack()  # closing it stops the pipeline, and releases the devices
        self.video, self.notices = VideoView(), NoticeBar()
        self.video.region_changed.connect(lambda region: setattr(self._display, "region", region))
        self.video.painted.connect(lambda picture: self.pace.note(picture.last_field.arrived_s))
        self.rate, self.device = plain_label(), plain_label(f"Denoiser: {denoiser.device}")
        self.device.setMinimumWidth(1)  # a long reason for having no CUDA must not widen the window
        self.statusBar().addWidget(self.rate, 1)
        self.statusBar().addPermanentWidget(self.device)
        menu = self.menuBar().addMenu("&File")
        menu.addAction(
            "&Open rig\N{HORIZONTAL ELLIPSIS}", QKeySequence.StandardKey.Open, self._choose_rig
        )
        menu.addAction("&Simulated rig", lambda: self.play(simulated_source()))
        menu.addAction("&Quit", QKeySequence("Ctrl+Q"), self.close)
        self._lay_out()

    def _lay_out(self) -> None:
        self._scroller = QScrollArea(widgetResizable=True)
        self._scroller.setFrameShape(QFrame.Shape.NoFrame)
        self._scroller.setFixedWidth(SIDE_WIDTH)
        self._scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        row = QHBoxLayout()
        row.addWidget(self.video)
        row.addWidget(self._scroller)
        centre = QWidget()
        self.setCentralWidget(centre)
        whole = QVBoxLayout(centre)
        whole.setContentsMargins(0, 0, 0, 0)
        whole.setSpacing(0)
        whole.addWidget(self.notices)
        whole.addLayout(row, 1)

    @property
    def failure(self) -> Failure | None:
        return self._pipeline.failure

    def play(self, source: Source) -> None:
        """Stop what was playing, since it may hold the same devices, and show `source`."""
        self.playing.close()
        self._source, self._display, self.pace = source, Display(source.flat_region), Pace()
        self._pipeline = denoising_pipeline(
            source.fields, self._denoiser, self._display.stages(), live=True
        )
        self.side = SideColumn(source.rig, self._display, self._reports())
        if self.side.phase:
            self.side.phase.advice.connect(self.notices.advise)
        self._scroller.setWidget(self.side)
        self.setWindowTitle(f"{source.name} \N{EM DASH} icmos")
        self.video.clear()
        self.notices.advise("")
        self._received_s = time.perf_counter()
        self.playing.enter_context(self._pipeline)
        for interval_ms, slot in (
            (POLL_MS, self._take_picture),
            (FIGURES_MS, self.refresh_figures),
        ):
            timer = QTimer(self.side, interval=interval_ms, timerType=Qt.TimerType.PreciseTimer)
            timer.timeout.connect(slot)
            timer.start()
        self.refresh_figures()

    def _choose_rig(self) -> None:
        dialog = QFileDialog(self, "Open rig", filter="Rig files (*.toml);;All files (*)")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        dialog.fileSelected.connect(self._open_rig)
        dialog.open()

    def _open_rig(self, path: str) -> None:
        try:
            self.play(rig_source(Path(path)))
        except USER_ERRORS as error:
            self.notices.advise(explain(error))

    def _take_picture(self) -> None:
        picture: Picture | None = self._pipeline.output.take()
        if picture is None:
            return
        source = self._source
        if self.video.picture is None and source.rig and source.rig_file:
            remember_rig(source.rig_file)
            self.notices.advise("\n".join([TUBE_WARNING, *source.rig.notices]))
        self._received_s = time.perf_counter()
        self.video.show_picture(picture)
        self._show_warnings()
        if self.side.phase:
            self.side.phase.watch(picture.measured)

    def _reports(self) -> list[StageReport]:
        *earlier, show = self._pipeline.report()
        return [*earlier, replace(show, dropped=show.dropped + self._pipeline.output.dropped)]

    def _show_warnings(self) -> None:
        picture, rig = self.video.picture, self._source.rig
        age_s = time.perf_counter() - self._received_s
        alarm = fault = ""
        if self.failure:
            alarm, fault = (
                "STOPPED",
                f"The {self.failure.stage} stage has failed. {explain(self.failure.error)}",
            )
        elif picture is None:
            alarm = "Waiting for the first picture"
        elif age_s > self.pace.patience_s:
            alarm = f"STALE: no new picture for {age_s:.0f} s"
            fault = f"Reconnecting. {rig.fault}" if rig and rig.fault else ""
        unverified = picture is not None and not picture.last_field.verified
        self.video.set_warnings(alarm, "COLOURS UNVERIFIED" if unverified else self._source.caution)
        self.notices.show_fault(fault)

    def refresh_figures(self) -> None:
        self._show_warnings()
        picture, reports = None if self.video.alarm else self.video.picture, self._reports()
        self.side.refresh(picture.measured if picture else None, reports)
        fields, frames = (sum(r.dropped for r in part) for part in (reports[:2], reports[2:]))
        pace = f"{self.pace.frames_per_s:.1f} frames/s    delay {1e3 * self.pace.delay_s:.0f} ms"
        self.rate.setText(
            f" {pace if picture else 'No video'}    dropped: {fields} fields, {frames} frames"
        )
