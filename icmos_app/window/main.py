"""The window: the picture, the tabs beside it, and the strip under it."""

from PySide6.QtCore import QByteArray, Qt, QTimer
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeyEvent
from PySide6.QtWidgets import QMainWindow, QSplitter, QVBoxLayout, QWidget

from icmos_app.errors import InputError, without_hint
from icmos_app.lab.metrics import Region
from icmos_app.lab.regions import GREY_PATCH, Area
from icmos_app.pipeline.display import Display, Picture
from icmos_app.pipeline.frame import Frame
from icmos_app.pipeline.runner import Failure
from icmos_app.preferences import remember_recording, remember_rig
from icmos_app.sources import Source
from icmos_app.window.file_menu import FileMenu
from icmos_app.window.habits import Habits
from icmos_app.window.keys import press_key
from icmos_app.window.labels import plain_label
from icmos_app.window.notices import NoticeBar
from icmos_app.window.record_bar import RecordBar
from icmos_app.window.region_editor import RegionEditor
from icmos_app.window.showing import Showing
from icmos_app.window.side import CALIBRATE, MEASURE, SideTabs
from icmos_app.window.tasks import TaskBar
from icmos_app.window.theme import DARK, RED, Theme, apply_theme
from icmos_app.window.transport import Transport
from icmos_app.window.video import VideoView
from icmos_app.window.view_menu import add_view_menus
from icmos_drivers.rig import TUBE_WARNING
from icmos_models.denoiser import Denoiser

POLL_MS = 4
FIGURES_MS = 200  # slow enough to read


class LiveWindow(QMainWindow):
    """Call `stop` when it is done with."""

    def __init__(self, source: Source, denoiser: Denoiser) -> None:
        super().__init__()
        self.source, self.denoiser, self.habits = source, denoiser, Habits.recall()
        self.display = Display(self.habits.look)
        apply_theme(self.theme)
        self.video, self.notices, self.tasks = VideoView(), NoticeBar(), TaskBar()
        self.video.wiped.connect(lambda share: self.display.change(wipe=share))
        self.video.painted.connect(lambda p: self.showing.pace.note(p.last_field.arrived_s))
        self.notices.proceed.clicked.connect(self._proceed)
        self.tasks.advice.connect(self.notices.advise)
        self.rate, self.device = plain_label(), plain_label()
        self.device.setMinimumWidth(1)  # a long reason for having no CUDA must not widen the window
        self.statusBar().addWidget(self.rate, 1)
        self.statusBar().addPermanentWidget(self.tasks)
        self.statusBar().addPermanentWidget(self.device)
        self.file_menu = FileMenu(self)
        self.menuBar().addMenu(self.file_menu)
        add_view_menus(self)
        self.setAcceptDrops(True)
        self._lay_out()
        self._place_regions()
        self._start()

    def _lay_out(self) -> None:
        self._splitter = QSplitter(childrenCollapsible=False)
        self._splitter.addWidget(left := QWidget())
        self._splitter.setStretchFactor(0, 1)
        self._splitter.splitterMoved.connect(
            lambda: self.habits.widths.update({self.side.tab: self.side.width()})
        )
        self.setCentralWidget(centre := QWidget())
        self._left, column = QVBoxLayout(left), QVBoxLayout(centre)
        for layout in (self._left, column):
            layout.setContentsMargins(0, 0, 0, 0)
            layout.setSpacing(0)
        self._left.addWidget(self.video, 1)
        column.addWidget(self.notices)
        column.addWidget(self._splitter, 1)
        if self.restoreGeometry(QByteArray.fromBase64(self.habits.geometry.encode())):
            self.setWindowState(self.windowState() & ~Qt.WindowState.WindowFullScreen)
        else:
            self.resize(self.screen().availableSize() * 0.92)

    @property
    def failure(self) -> Failure | None:
        return self.showing.pipeline.failure

    @property
    def theme(self) -> Theme:
        return RED if self.habits.night else DARK

    def frame(self) -> Frame:
        if self.video.picture is None or self.video.alarm:
            raise InputError("There is no current picture. Wait for one, and try again.")
        return self.video.picture.measured.frame

    def refuses_to_switch(self) -> bool:
        """It says why, if so."""
        if self.tasks.guide:
            self.notices.advise("The rig is busy. Wait, or press Cancel in the status bar.")
            return True
        if self.showing.recorder and self.showing.recorder.busy:
            self.notices.advise("Stop the recording first.")  # a stray drop must not end it
            return True
        return False

    def switch_to(self, source: Source, denoiser: Denoiser | None = None) -> None:
        if self.refuses_to_switch():
            return
        self._end()  # first, since it may hold the same devices
        for widget in (self.strip, self.side):
            widget.setParent(None)
            widget.deleteLater()
        self.denoiser = denoiser or self.denoiser
        if source is not self.source:
            self.source.close()
            self.source = source
            self._place_regions()
        self._start()

    def stop(self) -> None:
        self._timers.clear()
        self.tasks.finish()
        self.file_menu.close_dialog()
        self._end()
        self.strip.refresh()  # so that a recording's end is announced, and remembered
        self.source.close()
        self.habits.geometry = bytes(self.saveGeometry().toBase64().data()).decode()
        self.habits.look = self.display.look
        self.habits.keep()

    def toggle(self, habit: str) -> None:
        setattr(self.habits, habit, not getattr(self.habits, habit))
        apply_theme(self.theme)
        self._follow_tab()

    def set_full_screen(self, on: bool) -> None:
        """Only the picture and the notices stay."""
        if on != self.isFullScreen():
            self.setWindowState(self.windowState() ^ Qt.WindowState.WindowFullScreen)
        for widget in (self.menuBar(), self.statusBar(), self.side, self.strip):
            widget.setVisible(not on)
        self._follow_tab()

    def escape(self) -> None:
        if self.regions.corners is None:
            self.set_full_screen(False)
        else:
            self.regions.corners = None
            self.notices.advise("")

    def _end(self) -> None:
        self.showing.close()
        self.side.finish()

    def _place_regions(self) -> None:
        """The box is for a quick look, and is not saved; the regions are the lab's."""
        grey = [area for area in self.source.usual_areas if area.name == GREY_PATCH]
        self.probe, self.regions = RegionEditor(grey, single=True), RegionEditor(self.source.areas)
        for editor in (self.probe, self.regions):
            editor.changed.connect(self.video.update)

    def _start(self) -> None:
        source = self.source
        self.showing = showing = Showing(source, self.denoiser, self.display)
        self.side = SideTabs(self)
        self.side.open_tab(self.habits.tab)
        self.side.currentChanged.connect(self._follow_tab)
        self._splitter.addWidget(self.side)
        self.strip: RecordBar | Transport
        if source.player:
            self.strip = Transport(source.player)
            remember_recording(source.player.reel.path)
        else:
            assert showing.recorder
            self.strip = RecordBar(showing.recorder, self.habits)
            self.strip.advice.connect(self.notices.advise)
        self._left.addWidget(self.strip)
        self.set_full_screen(self.isFullScreen())
        self.setWindowTitle(f"{source.name} \N{EM DASH} icmos")
        self.device.setText(f"Denoiser: {self.denoiser.device}, model {self.denoiser.name} ")
        self.video.clear()
        self.video.setFocus()
        self._set_aside = ""
        self.notices.advise("\n".join(map(without_hint, source.notes)))
        self._timers = [
            QTimer(interval=ms, timerType=Qt.TimerType.PreciseTimer) for ms in (POLL_MS, FIGURES_MS)
        ]
        for timer, slot in zip(
            self._timers, (self._take_picture, self.refresh_figures), strict=True
        ):
            timer.timeout.connect(slot)
            timer.start()
        self.refresh_figures()

    def _follow_tab(self) -> None:
        """Each tab has its own width, and its own boxes on the picture."""
        self.habits.tab = tab = self.side.tab
        lab, box = tab in (MEASURE, CALIBRATE), self.probe if self.habits.box else None
        self.video.editor = None if self.isFullScreen() else self.regions if lab else box
        self.video.veil = self.theme.veil
        self.video.update()
        self.side.setMinimumWidth(self.side.narrowest())
        width = max(self.habits.widths.get(tab, 0), self.side.minimumWidth())
        self._splitter.setSizes([max(1, self.width() - width), width])

    def _take_picture(self) -> None:
        picture, source = self.showing.new_picture(), self.source
        if picture is None:
            return
        if self.video.picture is None and source.rig and source.rig_file:
            remember_rig(source.rig_file)
            self.notices.advise("\n".join([TUBE_WARNING, *source.rig.notices]))
        self._fit_box(picture)
        self.video.show_picture(picture)
        self._show_warnings()
        if self.side.phase and not picture.measured.frame.phase:
            self.side.phase.watch(picture.measured.frame.raw, self.probe.areas[0].box)

    def _fit_box(self, picture: Picture) -> None:
        height, width = picture.pixels.shape  # a camera may come back another size
        if not (self.probe.current and self.probe.current.box.fits(width, height)):
            self.probe.set_areas([Area("Box", Region.middle(width, height))])

    def _show_warnings(self) -> None:
        warnings = self.showing.warnings()
        self.video.set_warnings(warnings.alarm, warnings.caution)
        self.notices.show_fault(warnings.fault)
        if warnings.set_aside != self._set_aside:
            rest = self.notices.advice.text().replace(self._set_aside, "")
            self.notices.advise(f"{rest.strip()}\n{warnings.set_aside}".strip())
            self._set_aside = warnings.set_aside

    def _proceed(self) -> None:
        if self.tasks.guide and self.tasks.guide.request:
            self.tasks.guide.answer()
        elif self.source.bench:
            self.source.bench.confirm_light()
        self.notices.ask("")

    def refresh_figures(self) -> None:
        self._show_warnings()
        self.side.refresh(None if self.video.alarm else self.video.picture)
        asker = self.tasks.guide or self.source.bench
        self.notices.ask(asker.request if asker else "")
        self.strip.refresh()
        self.strip.setEnabled(not (self.source.bench and self.source.bench.locked))
        self.rate.setText(f" {self.showing.rate_text()}")

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not press_key(self, event):
            super().keyPressEvent(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        urls = event.mimeData().urls()
        event.setAccepted(len(urls) == 1 and urls[0].isLocalFile())

    def dropEvent(self, event: QDropEvent) -> None:
        self.file_menu.open_path(event.mimeData().urls()[0].toLocalFile())
