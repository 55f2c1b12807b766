import threading

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QAbstractButton, QApplication, QFileDialog, QLineEdit

from icmos_app.window.main import LiveWindow


@pytest.fixture
def until(qtbot):
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=30_000)


@pytest.fixture
def open_window(qtbot, until, denoiser):
    def play(source):
        window = LiveWindow(source, denoiser)
        qtbot.addWidget(window, before_close_func=LiveWindow.stop)
        window.resize(900, 700)
        window.show()
        until(lambda: window.video.picture and not window.video.alarm)
        return window

    yield play
    assert not [t for t in threading.enumerate() if t.name in ("icmos-acquire", "icmos-denoise")]


@pytest.fixture
def choose():
    """Picks a menu item by the start of its text, and answers its file dialog."""

    def item(menu, text, path=None):
        menu.aboutToShow.emit()
        (action,) = (a for a in menu.actions() if a.text().replace("&", "").startswith(text))
        action.trigger()
        if path:
            (dialog,) = (
                w
                for w in QApplication.topLevelWidgets()
                if isinstance(w, QFileDialog) and w.isVisible()
            )
            dialog.findChild(QLineEdit).setText(str(path))
            dialog.accept()

    return item


@pytest.fixture
def click(qtbot):
    def on(window, text):
        (button,) = (b for b in window.findChildren(QAbstractButton) if b.text() == text)
        qtbot.mouseClick(button, Qt.MouseButton.LeftButton, pos=QPoint(8, button.height() // 2))

    return on
