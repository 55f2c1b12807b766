"""The operator's controls, by key and mouse."""

import json

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication, QLabel, QScrollArea

from icmos_app import preferences
from icmos_app.pipeline.display import View
from icmos_app.sources import simulated_source
from icmos_app.window.keys import HelpSheet
from icmos_drivers.field import Colour

Key, CONTROL = Qt.Key, Qt.KeyboardModifier.ControlModifier


def rgb(pixels):
    return pixels.view(np.uint8).reshape(*pixels.shape, 4)[..., 2::-1].astype(float)


def grab(widget):
    image = widget.grab().toImage()
    return rgb(np.array(image.constBits()).view(np.uint32).reshape(image.height(), -1))


def test_full_screen_keeps_only_the_picture_and_every_key(window, press, until):
    press(window, "f")
    assert window.isFullScreen()
    assert not any(w.isVisible() for w in (window.side, window.strip, window.menuBar()))
    press(window, "s")
    press(window, "4")
    until(lambda: window.video.picture.view is View.SPLIT)
    until(lambda: window.video.picture.last_field.lux == 0.001)
    press(window, "r", CONTROL)
    until(lambda: "RECORDING" in window.video.caution)
    press(window, Key.Key_Escape)
    assert not window.isFullScreen()
    assert window.side.isVisible()


def test_typing_a_note_presses_no_keys(window, type_into):
    type_into(window.strip.notes, "fn 1 r")
    assert window.strip.notes.text() == "fn 1 r"
    assert (window.display.look.view, window.habits.night) == (View.DENOISED, False)


def test_the_night_theme_is_dim_and_red(window, press):
    press(window, " ")
    by_day = grab(window.video).mean()
    press(window, "n")
    QApplication.processEvents()
    red, green, blue = np.square(grab(window.side)).mean(axis=(0, 1))
    assert red > 5 * max(green, blue)
    assert grab(window.side).mean() < 20
    assert grab(window.video).mean() < 0.7 * by_day


def test_the_wheel_zooms_about_the_pointer_and_a_drag_pans(window, press, drag):
    video, point = window.video, QPointF(200, 100)
    place = video.to_widget().map(point)
    still = (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier, Qt.ScrollPhase.NoScrollPhase)
    QApplication.sendEvent(
        video, QWheelEvent(place, place, QPoint(), QPoint(0, 480), *still, False)
    )
    assert video.zoom == 4
    assert (video.to_widget().map(point) - place).manhattanLength() < 2
    box = window.probe.current.box
    for button in (Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton):
        place = video.to_widget().map(QPointF(210, 105))
        drag(window, (200, 100), (210, 105), button)
        assert (video.to_widget().map(point) - place).manhattanLength() < 3
    assert window.probe.current.box == box
    press(window, "0")
    assert video.zoom == 1


def test_the_wipe_follows_the_mouse(window, press, drag, until):
    press(window, "s")
    until(lambda: window.video.picture.view is View.SPLIT)
    drag(window, (160, 30), (240, 30))
    until(lambda: window.video.picture.look.wipe == pytest.approx(0.75, abs=0.01))
    wall = rgb(window.video.picture.pixels)[2:14, :, 1]
    assert [np.abs(np.diff(part)).mean() > 3 for part in np.hsplit(wall, 4)] == [1, 1, 1, 0]


def test_a_plane_is_that_colour_alone_in_grey(window, press, until):
    press(window, Key.Key_F6)
    until(lambda: window.video.picture.look.plane is Colour.RED)
    picture, patches = rgb(window.video.picture.pixels), window.source.usual_areas
    assert not np.ptp(picture, axis=2).any()
    blue, _, red = (area.box.cut(picture.transpose(2, 0, 1)).mean() for area in patches[12:15])
    assert red > 2 * blue


def test_freeze_levels_gamma_and_snapshot_leave_the_figures_alone(window, press, until, open_tab):
    press(window, " ")
    frozen, shown = window.video.picture, window.showing.newest
    until(lambda: window.showing.newest is not shown and "FROZEN" in window.video.caution)
    assert window.video.picture is frozen
    open_tab(window, "Measure")
    meter = window.side.measure.meter
    until(lambda: meter.results)
    figures = meter.results

    open_tab(window, "Picture")
    tone = window.side.tone
    until(lambda: tone.histogram.counts.any())
    for slider, value in ((tone.black, 40), (tone.white, 200), (tone.gamma, 200)):
        slider.setValue(value)
    until(lambda: window.video.picture.look.tone.gamma == 2)
    before, after = rgb(frozen.pixels), rgb(window.video.picture.pixels)
    assert np.abs(after - 255 * ((before - 40) / 160).clip(0, 1) ** 0.5).mean() < 1
    press(window, "s", CONTROL)
    (snapshot,) = map(Image.open, preferences.output_folder().glob("snapshot-*.png"))
    np.testing.assert_array_equal(np.array(snapshot)[30:], after[30:])
    assert json.loads(snapshot.text["icmos"])["tone"]["black"] == 40

    press(window, "b")
    until(lambda: not meter.results)
    open_tab(window, "Measure")
    until(lambda: meter.results)
    assert meter.results == figures
    press(window, " ")
    until(lambda: window.video.picture.last_field is not frozen.last_field)


def test_automatic_exposure_lifts_a_dim_scene_until_a_hand_takes_over(
    window, press, until, type_into
):
    until(window.side.camera.automatic.isEnabled)
    press(window, "4")
    press(window, "a")
    until(lambda: window.video.picture.last_field.exposure_s > 0.04)
    type_into(window.side.camera.exposure, "10")
    until(lambda: window.video.picture.last_field.exposure_s == 0.01)
    assert not window.side.camera.automatic.isChecked()


def test_sustained_saturation_warns_even_with_automatic_exposure(window, press, until):
    until(window.side.camera.automatic.isEnabled)
    press(window, "a")
    window.source.rig.request(lux=10.0)
    until(lambda: "Cap the lens" in window.notices.fault.text())
    assert QApplication.activeModalWidget() is None
    press(window, "3")
    until(lambda: not window.notices.fault.isVisible())


def test_the_help_sheet_lists_keys_that_are_each_used_once(window, press):
    press(window, Key.Key_F1)
    sheet = window.findChild(HelpSheet)
    assert (sheet.isVisible(), sheet.isModal()) == (True, False)
    texts = [label.text() for label in sheet.findChildren(QLabel)]
    keys = [key for names in texts[::2] for key in names.split(", ")]
    assert len(set(keys)) == len(keys)
    assert {"F", "N", "Space", "1", "Ctrl+R", "Ctrl+S", "Wheel"} <= set(keys)
    sheet.close()


def test_layout_and_settings_are_remembered(window, open_window, press, open_tab, click):
    for key in ("s", "n", "b"):
        press(window, key)
    click(window, "MP4 too")
    open_tab(window, "Picture")
    window.side.tone.gamma.setValue(150)
    window.findChild(type(window.side.parent())).moveSplitter(780, 1)
    width = window.side.width()
    window.stop()
    again = open_window(simulated_source((160, 128)))
    assert again.display.look == window.display.look != type(window.display.look)()
    assert (again.habits.night, again.side.tab) == (True, "Picture")
    assert again.strip.movie.isChecked()
    assert again.side.width() == pytest.approx(width, abs=6)


@pytest.mark.parametrize("content", ["{", '{"look": {"wipe": 9}}', '{"geometry": "é", "tab": "?"}'])
def test_spoilt_memories_do_not_stop_the_window(open_window, content):
    preferences.keep("window", content)
    assert open_window(simulated_source((160, 128))).display.look.wipe == 0.5


def test_no_tab_is_clipped_on_a_small_laptop(window, open_tab):
    for name in ("Watch", "Picture", "Measure", "Calibrate", "Status"):
        open_tab(window, name)
        QApplication.processEvents()
        page = window.side.currentWidget()
        assert isinstance(page, QScrollArea)
        assert page.widget().size() == page.viewport().size(), name
        assert (window.width(), window.height()) == (1256, 700)
