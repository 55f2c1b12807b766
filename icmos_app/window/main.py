"""The window: the picture, the boxes beside it, and the strip under it."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QFrame, QGridLayout, QMainWindow, QScrollArea, QWidget

from icmos_app.pipeline.display import Display
from icmos_app.pipeline.runner import Failure
from icmos_app.preferences import remember_recording, remember_rig
from icmos_app.sources import Source
from icmos_app.window.file_menu import FileMenu
from icmos_app.window.labels import plain_label
from icmos_app.window.notices import NoticeBar
from icmos_app.window.record_bar import RecordBar
from icmos_app.window.showing import Showing
from icmos_app.window.side import SideColumn
from icmos_app.window.tasks import TaskBar
from icmos_app.window.transport import Transport
from icmos_app.window.video import VideoView
from icmos_drivers.rig import TUBE_WARNING
from icmos_models.denoiser import Denoiser

POLL_MS = 4
FIGURES_MS = 200  # slow enough to read
SIDE_WIDTH = 300


class LiveWindow(QMainWindow):
    """Call `stop` when it is done with."""

    def __init__(self, source: Source, denoiser: Denoiser) -> None:
        super().__init__()
        self.source, self.denoiser, self.display = source, denoiser, Display(source.flat_region)
        self.video, self.notices, self.tasks = VideoView(), NoticeBar(), TaskBar()
        self.video.region_changed.connect(lambda region: setattr(self.display, "region", region))
        self.video.painted.connect(lambda p: self.showing.pace.note(p.last_field.arrived_s))
        self.tasks.advice.connect(self.notices.advise)
        self.rate, self.device = plain_label(), plain_label()
        self.device.setMinimumWidth(1)  # a long reason for having no CUDA must not widen the window
        self.statusBar().addWidget(self.rate, 1)
        self.statusBar().addPermanentWidget(self.tasks)
        self.statusBar().addPermanentWidget(self.device)
        self.file_menu = FileMenu(self)
        self.menuBar().addMenu(self.file_menu)
        self.setAcceptDrops(True)
        self._lay_out()
        self._start()

    def _lay_out(self) -> None:
        self._scroller = QScrollArea(widgetResizable=True)
        self._scroller.setFrameShape(QFrame.Shape.NoFrame)
        self._scroller.setFixedWidth(SIDE_WIDTH)
        self._scroller.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setCentralWidget(centre := QWidget())
        self._grid = QGridLayout(centre)
        self._grid.setContentsMargins(0, 0, 0, 0)
        self._grid.setSpacing(0)
        self._grid.addWidget(self.notices, 0, 0, 1, 2)
        self._grid.addWidget(self.video, 1, 0)
        self._grid.addWidget(self._scroller, 1, 1, 2, 1)
        self._grid.setRowStretch(1, 1)

    @property
    def failure(self) -> Failure | None:
        return self.showing.pipeline.failure

    def switch_to(self, source: Source, denoiser: Denoiser | None = None) -> None:
        if self.showing.recorder and self.showing.recorder.busy:
            self.notices.advise("Stop the recording first.")  # a stray drop must not end it
            return
        self.showing.close()  # first, since it may hold the same devices
        if source is not self.source:
            self._close_reel()
            self.display = Display(source.flat_region)
        self.source, self.denoiser = source, denoiser or self.denoiser
        self.strip.setParent(None)
        self.strip.deleteLater()
        self._start()

    def stop(self) -> None:
        self._timers.clear()
        self.tasks.finish()
        self.showing.close()
        self.strip.refresh()  # so that a recording's end is announced, and remembered
        self._close_reel()

    def _close_reel(self) -> None:
        if self.source.player:
            self.source.player.reel.close()

    def _start(self) -> None:
        source = self.source
        self.showing = showing = Showing(source, self.denoiser, self.display)
        self.side = SideColumn(source.rig, self.display, showing.reports())
        if self.side.phase:
            self.side.phase.advice.connect(self.notices.advise)
        self._scroller.setWidget(self.side)
        self.strip: RecordBar | Transport
        if source.player:
            self.strip = Transport(source.player)
            remember_recording(source.player.reel.path)
        else:
            assert showing.recorder
            self.strip = RecordBar(showing.recorder)
            self.strip.advice.connect(self.notices.advise)
        self._grid.addWidget(self.strip, 2, 0)
        self.setWindowTitle(f"{source.name} \N{EM DASH} icmos")
        self.device.setText(f"Denoiser: {self.denoiser.device}, model {self.denoiser.name} ")
        self.video.clear()
        self.video.setFocus()
        self.notices.advise("\n".join(source.notes))
        self._timers = [
            QTimer(interval=ms, timerType=Qt.TimerType.PreciseTimer) for ms in (POLL_MS, FIGURES_MS)
        ]
        for timer, slot in zip(
            self._timers, (self._take_picture, self.refresh_figures), strict=True
        ):
            timer.timeout.connect(slot)
            timer.start()
        self.refresh_figures()

    def _take_picture(self) -> None:
        picture, source = self.showing.new_picture(), self.source
        if picture is None:
            return
        if self.video.picture is None and source.rig and source.rig_file:
            remember_rig(source.rig_file)
            self.notices.advise("\n".join([TUBE_WARNING, *source.rig.notices]))
        self.video.show_picture(picture)
        self._show_warnings()
        if self.side.phase:
            self.side.phase.watch(picture.measured)

    def _show_warnings(self) -> None:
        warnings = self.showing.warnings()
        self.video.set_warnings(warnings.alarm, warnings.caution)
        self.notices.show_fault(warnings.fault)

    def refresh_figures(self) -> None:
        self._show_warnings()
        picture = None if self.video.alarm else self.video.picture
        self.side.refresh(picture.measured if picture else None, self.showing.reports())
        self.strip.refresh()
        self.rate.setText(f" {self.showing.rate_text()}")

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        urls = event.mimeData().urls()
        event.setAccepted(len(urls) == 1 and urls[0].isLocalFile())

    def dropEvent(self, event: QDropEvent) -> None:
        self.file_menu.open_path(event.mimeData().urls()[0].toLocalFile())
