"""Opening another program's file in the real window."""

import numpy as np
import pytest
import tifffile
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

from icmos_app import preferences
from icmos_app.files.options import ImportOptions
from icmos_app.files.remembered import NOTE, recall_options, remember_options
from icmos_app.sources import replay_source
from icmos_app.window.import_dialog import ImportDialog

UNVERIFIED = "REPLAY, COLOURS UNVERIFIED"


@pytest.fixture
def late_start(tmp_path, fields):
    """Its filter began on green."""
    tifffile.imwrite(tmp_path / "<b>late.tif", fields("GBR" * 4), photometric="minisblack")
    return tmp_path / "<b>late.tif"


@pytest.fixture
def preview(until):
    def shown(window):
        def dialogs():
            return [dialog for dialog in window.findChildren(ImportDialog) if dialog.isVisible()]

        until(lambda: dialogs() and dialogs()[0].notes.text())
        return dialogs()[0]

    return shown


def left_patch(window):
    """Which of red, green and blue is strongest there."""
    return window.video.picture.measured.frame.raw.fields[:, 12, 8].argmax()


def names_no_option(window):
    return not any("--" in label.text() for label in window.findChildren(QLabel))


def test_the_preview_follows_its_settings_which_are_remembered(
    window, late_start, preview, choose, until, click, press, qtbot
):
    choose(window.file_menu, "Open file", late_start)
    dialog = preview(window)

    def previewed():
        return np.argmax(dialog.picture.pixmap().toImage().pixelColor(60, 100).getRgb()[:3])

    assert (previewed(), dialog.form.numbers["white"].placeholderText()) == (2, "65535")
    assert dialog.form.order.currentText() == "Automatic: RGB"
    assert "Nothing confirms" in dialog.notes.text()
    assert names_no_option(window)
    assert window.source.rig  # which plays on meanwhile
    press(dialog, Qt.Key.Key_P)
    until(lambda: previewed() == 0)
    click(dialog, "I have checked these colours")
    qtbot.keyClicks(dialog.form.numbers["white"], "4095")
    qtbot.keyClicks(dialog.form.numbers["rate"], "12.5")
    until(dialog.open_button.isEnabled)
    click(dialog, "Open")
    until(lambda: window.video.picture and window.video.caution == "REPLAY")
    assert (left_patch(window), window.video.picture.last_field.levels.white) == (0, 4095)
    assert "12.5 fields/s" in window.side.file.summary.text()
    assert names_no_option(window)

    window.file_menu.open_path(str(late_start))
    assert preview(window).form.options() == ImportOptions(white=4095, order="GBR", rate=12.5)


def test_p_rotates_the_phase_and_the_export_follows(
    open_window, late_start, press, until, choose, shows, tmp_path
):
    window = open_window(replay_source(late_start, ImportOptions(white=4095)))
    assert (left_patch(window), window.video.caution) == (2, UNVERIFIED)
    assert names_no_option(window)
    until(lambda: not window.source.player.playing)
    press(window, Qt.Key.Key_P)
    until(lambda: left_patch(window) == 0)
    assert window.video.caution == UNVERIFIED  # trying an order confirms nothing
    assert recall_options(late_start).order == "GBR"
    press(window, Qt.Key.Key_R)
    choose(window.file_menu.exports, "16-bit TIFF", tmp_path / "out.tif")
    until(lambda: "Exported" in window.notices.advice.text())
    assert not any(shows(tmp_path / "out.tif").verified)


def test_settings_change_later_and_keep_the_place(
    open_window, late_start, preview, press, until, click
):
    window = open_window(replay_source(late_start))
    until(lambda: not window.source.player.playing and window.source.player.settled)
    press(window, Qt.Key.Key_I)
    click(preview(window), "Cancel")
    assert recall_options(late_start) is None
    press(window, Qt.Key.Key_I)
    dialog = preview(window)
    dialog.form.first.setValue(3)
    until(dialog.open_button.isEnabled)
    click(dialog, "Open")
    until(lambda: window.video.picture and left_patch(window) == 0)
    assert (window.source.player.position, window.source.player.playing) == (6, False)


def test_an_unclear_file_is_settled_in_the_preview(window, tmp_path, fields, preview, until, click):
    tifffile.imwrite(tmp_path / "a.tif", (fields() >> 4).astype(np.uint8)[..., None].repeat(3, -1))
    window.file_menu.open_path(str(tmp_path / "a.tif"))
    dialog = preview(window)
    assert "is all grey" in dialog.notes.text()
    assert not dialog.open_button.isEnabled()
    assert names_no_option(window)
    dialog.form.kind.setCurrentText("Grey, each one field")
    until(dialog.open_button.isEnabled)
    click(dialog, "Open")
    until(lambda: window.video.picture and window.video.caution == UNVERIFIED)
    assert left_patch(window) == 0


def test_only_view_uses_what_was_remembered_and_only_for_the_same_file(icmos, late_start, fields):
    remember_options(late_start, ImportOptions(order="GBR"))
    assert "Nothing confirms" not in icmos("view", late_start, "--seconds", 0).stderr
    assert "Nothing confirms" in icmos("export", late_start, "a.png", "--view", "raw").stderr
    tifffile.imwrite(late_start, fields("RGB" * 5), photometric="minisblack")
    assert recall_options(late_start) is None


def test_remembered_options_of_format_1_still_open(late_start):
    status = late_start.stat()
    preferences.keep(
        NOTE,
        f'{{"icmos_imports": 1, "files": {{"{late_start.resolve().as_uri()}": '
        f'{{"size": {status.st_size}, "modified_ns": {status.st_mtime_ns}, "options": '
        '{"black": 3.0, "white": null, "order": "BGR", "offset": 1, "mono": false, '
        '"gamma": null, "rate": 50.0, "order_is_trial": true}}}}',
    )
    assert recall_options(late_start) == ImportOptions(3, None, "BGR", 1, False, None, 50, True)
