import threading

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QAbstractButton

from icmos_app.window.main import LiveWindow


@pytest.fixture
def until(qtbot):
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=30_000)


@pytest.fixture
def open_window(qtbot, until, denoiser):
    window = LiveWindow(denoiser)
    qtbot.addWidget(window)

    def play(source):
        window.play(source)
        window.resize(900, 700)
        window.show()
        until(lambda: window.video.picture and not window.video.alarm)
        return window

    with window.playing:
        yield play
    assert not [t for t in threading.enumerate() if t.name in ("icmos-acquire", "icmos-denoise")]


@pytest.fixture
def click(qtbot):
    def on(window, text):
        (button,) = (b for b in window.findChildren(QAbstractButton) if b.text() == text)
        qtbot.mouseClick(button, Qt.MouseButton.LeftButton, pos=QPoint(8, button.height() // 2))

    return on
