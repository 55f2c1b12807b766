import threading

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtWidgets import QAbstractButton, QApplication, QFileDialog, QLineEdit

from icmos_app.sources import simulated_source
from icmos_app.window.main import LiveWindow


@pytest.fixture
def until(qtbot):
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=30_000)


@pytest.fixture
def open_window(qtbot, until, denoiser):
    def play(source):
        window = LiveWindow(source, denoiser)
        qtbot.addWidget(window, before_close_func=LiveWindow.stop)
        window.resize(1256, 700)
        window.show()
        until(lambda: window.video.picture and not window.video.alarm)
        return window

    yield play
    assert not [t for t in threading.enumerate() if t.name in ("icmos-acquire", "icmos-denoise")]


@pytest.fixture
def choose(answer):
    """Picks a menu item by the start of its text, and answers its file dialog."""

    def item(menu, text, path=None):
        menu.aboutToShow.emit()
        (action,) = (a for a in menu.actions() if a.text().replace("&", "").startswith(text))
        action.trigger()
        if path:
            answer(path)

    return item


@pytest.fixture
def answer():
    def file_dialog(path):
        shown = (w for w in QApplication.topLevelWidgets() if w.isVisible())
        (dialog,) = (w for w in shown if isinstance(w, QFileDialog))
        dialog.findChild(QLineEdit).setText(str(path))
        dialog.accept()

    return file_dialog


@pytest.fixture
def click(qtbot):
    def on(window, text):
        shown = (b for b in window.findChildren(QAbstractButton) if b.isVisible())
        (button,) = (b for b in shown if b.text() == text)
        qtbot.mouseClick(button, Qt.MouseButton.LeftButton, pos=QPoint(8, button.height() // 2))

    return on


@pytest.fixture
def window(open_window):
    return open_window(simulated_source((320, 256)))


@pytest.fixture
def press(qtbot):
    """Types a key wherever the focus is."""

    def key(window, *key):
        window.activateWindow()
        qtbot.waitUntil(window.isActiveWindow)
        qtbot.keyClick(window.focusWidget() or window, *key)

    return key


@pytest.fixture
def type_into(qtbot):
    def box(widget, text):
        widget.setFocus()
        widget.selectAll()
        qtbot.keyClicks(widget, text)
        qtbot.keyClick(widget, Qt.Key.Key_Return)

    return box


@pytest.fixture
def open_tab(qtbot):
    def named(window, name):
        bar = window.side.tabBar()
        index = [bar.tabText(i) for i in range(bar.count())].index(name)
        qtbot.mouseClick(bar, Qt.MouseButton.LeftButton, pos=bar.tabRect(index).center())
        QApplication.processEvents()

    return named


@pytest.fixture
def drag(qtbot):
    """Between two points of the picture; with no end, it is a click."""

    def between(window, start, end=None, button=Qt.MouseButton.LeftButton):
        video = window.video
        start, end = (video.to_widget().map(QPointF(*p)).toPoint() for p in (start, end or start))
        qtbot.mousePress(video, button, pos=start)
        qtbot.mouseMove(video, end)
        qtbot.mouseRelease(video, button, pos=end)

    return between
