"""The real window, on the real pipeline, used as an operator would."""

import threading
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt

from icmos_app import preferences
from icmos_app.enhance.photo import read_photo
from icmos_app.lab.metrics import measure
from icmos_app.pipeline.colour import recolour
from icmos_app.pipeline.display import View
from icmos_app.sources import simulated_source
from icmos_drivers.errors import RigError


def green(picture):
    return (picture.pixels >> 8 & 255).astype(float)


def test_it_says_what_it_shows_and_how_well_it_keeps_up(open_window, until):
    window = open_window(simulated_source())
    until(lambda: window.showing.pace.frames_per_s and "frames/s" in window.rate.text())
    assert "Simulated" in window.windowTitle()
    assert window.device.text().startswith(("Denoiser: CPU", "Denoiser: CUDA"))
    assert "delay" in window.rate.text()
    until(lambda: window.side.metrics.cells["RMSC", "Raw"].text()[0].isdigit())
    assert float(window.side.stages.cells["Denoise", "ms"].text()) > 0
    raw, denoised = (
        float(window.side.metrics.cells["Roughness", c].text()) for c in ("Raw", "Denoised")
    )
    assert raw > 2 * denoised
    window.close()  # `--screenshot` is taken after this
    window.refresh_figures()
    assert window.video.alarm or window.side.metrics.cells["RMSC", "Raw"].text()[0].isdigit()


@pytest.mark.parametrize(
    ("view", "grainy"),
    [(View.RAW, [True, True]), (View.SPLIT, [True, False]), (View.DENOISED, [False, False])],
)
def test_each_view_shows_its_halves(click, window, until, view, grainy):
    click(window, view.value)
    until(lambda: window.video.picture.view is view)
    wall = green(window.video.picture)[4:20]
    assert [np.abs(np.diff(half)).mean() > 3 for half in np.hsplit(wall, 2)] == grainy


def test_the_box_can_be_drawn_and_moved_but_not_off_the_picture(window, until, drag, press):
    drag(window, (200, 40), (170, 10))
    drawn = window.probe.current.box
    assert drawn == pytest.approx((170, 10, 30, 30), abs=2)
    drag(window, (180, 20), (319, 1))
    moved = drawn._replace(x=320 - drawn.width, y=0)
    assert window.probe.current.box == moved
    press(window, " ")
    frame = window.video.picture.measured.frame
    expected = measure(recolour(moved.cut(frame.raw.fields), frame.colour))
    until(lambda: window.side.metrics.cells["RMSC", "Raw"].text() == f"{expected.rmsc:.2f}")


def test_a_dim_scene_is_brightened_for_the_eye_only(click, window, until):
    click(window, "D65 0.001 lx")
    until(lambda: window.video.picture.last_field.lux == 0.001)
    assert green(window.video.picture).mean() > 90
    assert window.video.picture.measured.frame.denoised.mean() < 0.04
    click(window, "Automatic brightness")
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
    until(lambda: "frames/s" not in window.rate.text())
    until(lambda: not window.side.metrics.cells["RMSC", "Raw"].text()[0].isdigit())
    flowing.set()
    until(lambda: not window.video.alarm)
    until(lambda: int(window.side.stages.cells["Acquire", "Dropped"].text()) > 0)


def test_a_failed_stage_is_shown_as_plain_text(open_window, until):
    source, broken = simulated_source((320, 256)), threading.Event()

    def fields(stop):
        for field in source.fields(stop):
            if broken.is_set():
                raise RigError("The <b>camera</b> is gone.")
            yield field

    window = open_window(replace(source, fields=fields))
    broken.set()
    until(window.notices.fault.isVisible)
    assert window.notices.fault.text() == "The acquire stage has failed. The <b>camera</b> is gone."
    assert window.notices.fault.textFormat() == Qt.TextFormat.PlainText
    assert window.video.alarm == "STOPPED"


def test_detail_changes_the_view_and_never_the_frame(window, until, press):
    press(window, Qt.Key.Key_Space)
    until(lambda: window.showing.frozen)
    plain = window.video.picture
    measured = plain.measured.frame.denoised.copy()
    press(window, Qt.Key.Key_T)
    until(lambda: window.video.picture.look.detail)
    crisp = window.video.picture
    assert 0 < np.abs(crisp.pixels.view("u1") - plain.pixels.view("u1").astype(int)).mean() < 20
    np.testing.assert_array_equal(crisp.measured.frame.denoised, measured)


def test_a_frame_is_enhanced_in_the_background_and_stays_marked_as_simulated(window, until, press):
    first = window.video.picture
    press(window, Qt.Key.Key_E)
    preview = window.file_menu.preview
    until(lambda: "enhanced-" in preview.windowTitle() and window.video.picture is not first)
    assert preview.isVisible()
    assert not preview.picture.pixmap().isNull()
    (path,) = preferences.output_folder().glob("enhanced-*.png")
    photo = read_photo(path)
    assert photo.pixels.shape == (256, 320, 3)
    assert (photo.facts["simulated"], photo.facts["enhanced"]) == (True, "default")


def test_a_cancelled_enhancement_leaves_no_file(window, until, choose, click):
    choose(window.file_menu, "Enhance")
    click(window.tasks, "Cancel")
    until(lambda: "was cancelled" in window.notices.advice.text())
    assert not list(preferences.output_folder().glob("*"))
