"""The real window, on the real pipeline, used as an operator would."""

import threading
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QAbstractButton

from icmos_app.lab.metrics import measure
from icmos_app.pipeline.denoise import denoising_pipeline
from icmos_app.pipeline.display import Display, View
from icmos_app.sources import simulated_source
from icmos_app.window.main import LiveWindow
from icmos_drivers.errors import RigError

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def until(qtbot):
    return lambda condition: qtbot.waitUntil(lambda: bool(condition()), timeout=30_000)


@pytest.fixture
def open_window(qtbot, until, denoiser):
    with ExitStack() as running:

        def open_one(source):
            display = Display(source.flat_region)
            pipeline = denoising_pipeline(source.fields, denoiser, display.stages(), live=True)
            window = LiveWindow(source, pipeline, display, denoiser.device)
            qtbot.addWidget(window)
            running.enter_context(pipeline)
            window.resize(900, 600)
            window.show()
            until(lambda: window.video.picture and not window.video.alarm)
            return window

        yield open_one
    assert not [t for t in threading.enumerate() if t.name in ("icmos-acquire", "icmos-denoise")]


@pytest.fixture
def window(open_window):
    return open_window(simulated_source((320, 256)))


def click(qtbot, window, text):
    (button,) = (b for b in window.findChildren(QAbstractButton) if b.text() == text)
    qtbot.mouseClick(button, LEFT, pos=QPointF(8, button.height() / 2).toPoint())


def drag(qtbot, video, start, end):
    start, end = (video.to_widget().map(QPointF(*point)).toPoint() for point in (start, end))
    qtbot.mousePress(video, LEFT, pos=start)
    qtbot.mouseMove(video, end)
    qtbot.mouseRelease(video, LEFT, pos=end)


def green(picture):
    return (picture.pixels >> 8 & 255).astype(float)


def test_it_says_what_it_shows_and_how_well_it_keeps_up(window, until):
    until(lambda: window.pace.frames_per_s and "frames/s" in window.rate.text())
    assert "Simulated" in window.windowTitle()
    assert window.device.text().startswith(("Denoiser: CPU", "Denoiser: CUDA"))
    assert "delay" in window.rate.text()
    assert float(window.stages.cells["Denoise", "ms"].text()) > 0
    raw, denoised = (
        float(window.metrics.cells["Roughness", c].text()) for c in ("Raw", "Denoised")
    )
    assert raw > 2 * denoised


@pytest.mark.parametrize(
    ("view", "grainy"),
    [(View.RAW, [True, True]), (View.SPLIT, [True, False]), (View.DENOISED, [False, False])],
)
def test_each_view_shows_its_halves(qtbot, window, until, view, grainy):
    click(qtbot, window, view.value)
    until(lambda: window.video.picture.view is view)
    wall = green(window.video.picture)[4:20]
    assert [np.abs(np.diff(half)).mean() > 3 for half in np.hsplit(wall, 2)] == grainy


def test_a_key_switches_the_view(qtbot, window, until):
    with qtbot.waitActive(window):
        window.activateWindow()
    qtbot.keyClick(window, "s")
    until(lambda: window.video.picture.view is View.SPLIT)


def test_the_region_can_be_drawn_and_moved_but_not_off_the_picture(qtbot, window, until):
    drag(qtbot, window.video, (200, 40), (170, 10))
    drawn = window.video.region
    assert drawn == pytest.approx((170, 10, 30, 30), abs=2)
    drag(qtbot, window.video, (180, 20), (319, 1))
    moved = drawn._replace(x=320 - drawn.width, y=0)
    until(lambda: window.video.picture.measured.region == moved)
    measured = window.video.picture.measured
    assert measured.denoised == measure(moved.cut(measured.frame.denoised))


def test_a_dim_scene_is_brightened_for_the_eye_only(qtbot, window, until):
    click(qtbot, window, "0.001 lx")
    until(lambda: window.video.picture.measured.frame.raw.last.lux == 0.001)
    assert green(window.video.picture).mean() > 90
    assert window.video.picture.measured.frame.denoised.mean() < 0.04
    click(qtbot, window, "Automatic brightness")
    until(lambda: window.video.picture.gain == 1)
    assert green(window.video.picture).mean() < 55


def test_a_stalled_source_is_marked_stale_until_it_returns(open_window, until):
    source, flowing = simulated_source((320, 256)), threading.Event()
    flowing.set()
    window = open_window(
        replace(source, fields=lambda stop: (f for f in source.fields(stop) if flowing.is_set()))
    )
    flowing.clear()
    until(lambda: "STALE" in window.video.alarm)
    assert "frames/s" not in window.rate.text()
    assert not window.metrics.cells["RMSC", "Raw"].text()[0].isdigit()
    flowing.set()
    until(lambda: not window.video.alarm)
    assert int(window.stages.cells["Acquire", "Dropped"].text()) > 0


def test_a_failed_stage_is_shown_as_plain_text(open_window, until):
    source, broken = simulated_source((320, 256)), threading.Event()

    def fields(stop):
        for field in source.fields(stop):
            if broken.is_set():
                raise RigError("The <b>camera</b> is gone.")
            yield field

    window = open_window(replace(source, fields=fields))
    broken.set()
    until(window.notice.isVisible)
    assert window.notice.text() == "The acquire stage has failed. The <b>camera</b> is gone."
    assert window.notice.textFormat() == Qt.TextFormat.PlainText
    assert window.video.alarm == "STOPPED"
