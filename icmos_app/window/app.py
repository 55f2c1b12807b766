"""Starts Qt, and runs the window until it is closed."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PySide6.QtCore import QTimer, QtMsgType, qInstallMessageHandler
from PySide6.QtWidgets import QApplication

from icmos_app.errors import InputError
from icmos_app.sources import Source
from icmos_app.window.main import LiveWindow
from icmos_models.denoiser import Denoiser

FIRST_PICTURE_MS = 300_000


def start_qt() -> QApplication:
    if isinstance(running := QApplication.instance(), QApplication):
        return running
    qInstallMessageHandler(_explain_missing_screen)
    application = QApplication(["icmos"])
    qInstallMessageHandler(_print_unless_harmless)
    application.setStyle("Fusion")
    return application


def _explain_missing_screen(kind: QtMsgType, _context: object, _message: str) -> None:
    """Qt aborts the process when it cannot reach a screen, so there is no error to catch."""
    if kind == QtMsgType.QtFatalMsg:
        print(
            "icmos: Cannot open a window. Check that there is a display and that Qt's system "
            "libraries are installed (./run does that), or set QT_QPA_PLATFORM=offscreen.",
            file=sys.stderr,
            flush=True,
        )
        os._exit(1)


def _print_unless_harmless(_kind: QtMsgType, _context: object, message: str) -> None:
    if "propagateSizeHints" not in message:  # said of every window when there is no screen
        print(message, file=sys.stderr)


def watch(
    source: Source, denoiser: Denoiser, seconds: float | None = None, screenshot: Path | None = None
) -> LiveWindow:
    """Show `source` until the window closes, or for `seconds` from its first picture."""
    application = start_qt()
    # From before the window is made, since an interruption there would leave its threads running.
    with _closing_on_signals(application):
        window = LiveWindow(source, denoiser)
        try:
            if seconds is not None:
                _close_after(window, seconds)
            window.show()
            application.exec()
            window.refresh_figures()
            if screenshot and not window.grab().save(str(screenshot), "PNG"):
                raise InputError("Cannot write the screenshot; the disk may be full.")
        finally:
            window.stop()
    if window.failure:
        raise window.failure.error
    if seconds is not None and window.video.picture is None:
        raise InputError(f"No picture came. {source.rig.fault if source.rig else ''}")
    return window


def _close_after(window: LiveWindow, seconds: float) -> None:
    deadline = QTimer(window, singleShot=True, interval=round(1e3 * seconds))
    deadline.timeout.connect(window.close)
    window.video.painted.connect(lambda: None if deadline.isActive() else deadline.start())
    # Nobody may be watching a timed run, so it also ends if no picture comes.
    QTimer.singleShot(FIRST_PICTURE_MS, window, lambda: window.video.picture or window.close())
    watchdog = QTimer(window, interval=100)
    watchdog.timeout.connect(lambda: window.failure and window.close())
    watchdog.start()


@contextmanager
def _closing_on_signals(application: QApplication) -> Iterator[None]:
    """Qt's loop would swallow a KeyboardInterrupt. Its timers let Python's handlers run."""
    earlier = {
        number: signal.signal(number, lambda *_: QTimer.singleShot(0, application.closeAllWindows))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
