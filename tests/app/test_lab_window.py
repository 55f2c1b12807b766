"""Modes, regions, the protocol and calibration, in the real window."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLineEdit

from icmos_app.lab import calibrating
from icmos_app.lab.meter import mean_of
from icmos_app.lab.protocol import Plan
from icmos_app.pipeline.colour import recolour
from icmos_app.sources import replay_source, simulated_source
from icmos_app.window import lab_panels
from icmos_drivers.simulated.scene import patch_box

SIZE = (320, 256)
NASTY = '=<b>a&b</b>, "$x$"'


def field(window):
    return window.video.picture.last_field


def test_a_mode_of_ones_own_holds_its_settings(window, click, press, type_into, until):
    side = window.side
    until(side.camera.exposure.isEnabled)
    type_into(side.camera.exposure, "8")
    until(lambda: field(window).exposure_s == 0.008)
    click(window, "Edit modes")
    type_into(side.modes.name, "A&<i>moon")
    type_into(side.modes.lux, "dim")
    click(window, "Save mode")
    assert "light level in lux" in window.notices.advice.text()
    type_into(side.modes.lux, "2e-2")
    click(window, "Save mode")
    until(lambda: field(window).profile.mode == "A&<i>moon")
    window.probe.set_areas([window.source.usual_areas[1]])  # light skin
    until(
        lambda: window.video.picture.measured.frame.age > 5
    )  # one frame of so small a patch is mostly noise
    click(window, "Balance white on the box")
    until(lambda: field(window).profile.balance and window.video.picture.measured.frame.age > 5)
    frame = window.video.picture.measured.frame
    skin = recolour(window.probe.current.box.cut(frame.denoised), frame.colour).mean(axis=(1, 2))
    assert np.ptp(skin) < 0.25 * skin.mean()

    press(window, "1")
    until(lambda: field(window).lux == 0.05)
    assert field(window).profile.balance is None
    type_into(side.camera.exposure, "15")
    until(lambda: field(window).exposure_s == 0.015)
    before = window.video.picture.measured.frame
    press(window, "5")
    until(lambda: (field(window).lux, field(window).exposure_s) == (0.02, 0.008))
    after = window.video.picture.measured.frame
    assert after.age < (after.raw.last.counter - before.raw.last.counter) / 3  # it has forgotten
    press(window, "2")
    until(lambda: (field(window).lux, field(window).exposure_s) == (0.01, 0.015))
    assert window.source.rig.gap_count == 0
    assert simulated_source(SIZE).bench.find("5").exposure_ms == 8

    press(window, "5")
    click(window, "Remove mode")
    assert len(simulated_source(SIZE).bench.setup.modes) == 4


def test_with_no_lamp_a_person_is_asked_and_no_level_is_claimed_meanwhile(
    open_window, press, until
):
    source = simulated_source(SIZE)
    source.rig.parts = replace(source.rig.parts, lamp=None)
    window = open_window(source)
    press(window, "3")
    until(lambda: "Set the light to 0.005 lx" in window.notices.request.text())
    until(lambda: field(window).lux is None)
    press(window, "y")
    until(lambda: field(window).lux == 0.005)
    assert not window.notices.request.isVisible()


def test_a_change_of_gain_sets_the_dark_frame_aside_with_a_notice(window, type_into, until):
    until(window.side.camera.gain.isEnabled)
    type_into(window.side.camera.gain, "3")
    until(lambda: "dark frame was made at gain 0" in window.notices.advice.text())
    type_into(window.side.camera.gain, "0")
    until(lambda: not window.notices.advice.isVisible())


def test_regions_are_drawn_named_moved_saved_and_exported(
    qtbot, window, open_tab, click, drag, press, until, answer, type_into, tmp_path
):
    open_tab(window, "Measure")
    tab, editor = window.side.measure, window.regions
    click(window, "Delete all")
    drag(window, (10, 5), (40, 25))
    drag(window, (60, 5), (90, 25))
    drag(window, (70, 10), (75, 12))
    drag(window, (95, 27), (105, 30))  # its corner
    assert editor.areas[1].box == pytest.approx((65, 7, 40, 23), abs=2)
    for name in ("Region 2", NASTY):
        place = tab.table.visualItemRect(tab.table.item(0, 0)).center()
        for act in (qtbot.mouseClick, qtbot.mouseDClick):
            act(tab.table.viewport(), Qt.MouseButton.LeftButton, pos=place)
        type_into(next(e for e in tab.table.findChildren(QLineEdit) if e.isVisible()), name)
        until(lambda: not any(e.isVisible() for e in tab.table.findChildren(QLineEdit)))
    assert "name of its own" in window.notices.advice.text()
    assert [area.name for area in simulated_source(SIZE).areas] == [NASTY, "Region 2"]
    until(lambda: len(tab.meter.results) == 2 and tab.meter.results[0].area.name == NASTY)
    until(lambda: tab.meter.results[0].raw.snr_db and len(tab.chart.raw.xData) > 2)
    assert (tab.chart.raw.yData > tab.chart.denoised.yData).all()
    assert tab.table.item(0, 1).text().startswith(f"{tab.meter.results[0].raw.roughness:.4f}")

    click(window, "Export CSV…")
    answer(tmp_path / "figures")
    until(lambda: "figures.csv" in window.notices.advice.text())
    *_, last, _ = csv.DictReader((tmp_path / "figures.csv").read_text().splitlines())
    assert (last["region"], last["lux"], last["simulated"]) == (f"'{NASTY}", "0.01", "True")
    assert float(last["snr_db_denoised"]) > float(last["snr_db_raw"])

    drawn = editor.areas
    click(window, "Save…")
    answer(tmp_path / "mine")
    window.video.setFocus()
    press(window, Qt.Key.Key_Delete)
    assert editor.areas == drawn[1:]
    click(window, "Undo")
    assert editor.areas == drawn
    click(window, "Delete all")
    click(window, "Load…")
    answer(tmp_path / "mine.toml")
    assert editor.areas == drawn


def test_the_checker_the_edge_and_flat_areas_are_a_few_clicks(
    open_window, open_tab, click, drag, press, until
):
    window = open_window(simulated_source((640, 512)))
    press(window, "1")
    open_tab(window, "Measure")
    tab, editor, usual = window.side.measure, window.regions, window.source.usual_areas
    click(window, "Delete all")
    click(window, "Lay checker")
    until(lambda: field(window).lux == 0.05)
    for patch in (23, 0, 18, 5):
        x, y, side, _ = patch_box(patch)
        drag(window, ((x + side / 2) / 2, (y + side / 2) / 2))
    for laid, known in zip(editor.areas, usual[:24], strict=True):
        assert (laid.name, laid.box) == (known.name, pytest.approx(known.box, abs=3))
    x, y, width, height = usual[24].box
    drag(window, (x, y), (x + width, y + height))
    click(window, "Slanted edge")
    until(lambda: "MTF50 0.1" in getattr(tab.table.item(24, 1), "text", str)())
    assert mean_of(tab.meter.results, "ciede2000")[0] < 3
    assert "CIEDE2000" in tab.summary.text()

    click(window, "Find flat areas")
    until(lambda: "flat regions" in window.notices.advice.text())
    until(lambda: len(tab.meter.results) > 25)
    assert np.median([result.denoised.rmsc for result in tab.meter.results[25:]]) < 3


def test_a_replay_can_be_measured_too(open_window, write_session, open_tab, until):
    window = open_window(replay_source(write_session(30, SIZE)))
    open_tab(window, "Measure")
    until(lambda: len(window.side.measure.meter.results) == 25)
    assert window.side.measure.protocol is None


def test_one_click_measures_every_mode_with_the_exposure_locked(
    qtbot, window, open_tab, click, press, type_into, until, monkeypatch
):
    monkeypatch.setattr(lab_panels, "Plan", lambda setup: Plan(setup=setup, settle=6, frames=4))
    until(window.side.camera.automatic.isEnabled)
    open_tab(window, "Measure")
    protocol = window.side.measure.protocol
    type_into(protocol.tube_gain, "dial at <4>")
    click(window, "Measure every mode")
    until(lambda: not window.side.camera.isEnabled())
    press(window, "a")
    assert not window.side.camera.automatic.isChecked()
    window.switch_to(simulated_source(SIZE))
    assert "busy" in window.notices.advice.text()
    qtbot.waitUntil(lambda: protocol.report is not None, timeout=90_000)
    assert "roughness falls" in window.notices.advice.text()
    assert "dial at &lt;4&gt;" in protocol.report.read_text()
    rows = list(csv.DictReader(protocol.report.with_name("table.csv").read_text().splitlines()))
    assert [row["lux"] for row in rows[::24]] == ["0.05", "0.01", "0.005", "0.001"]
    until(lambda: field(window).lux == 0.01 and window.side.camera.isEnabled())


def test_the_guided_calibration_removes_the_colour_error(
    qtbot, window, open_tab, click, press, until, answer, monkeypatch
):
    monkeypatch.setattr(calibrating, "CARD_CYCLES", 15)

    def colour_error():
        open_tab(window, "Measure")
        meter, profile = window.side.measure.meter, window.source.rig.wanted.profile
        until(lambda: field(window).profile == profile)
        logged = len(meter.log)
        until(lambda: len(meter.log) > logged + 2)
        open_tab(window, "Calibrate")
        return mean_of(meter.log[-1].results, "ciede2000")[1]

    press(window, "1")
    open_tab(window, "Calibrate")
    click(window, "Use none")
    assert colour_error() > 5
    click(window, "Start calibrating")
    until(window.notices.request.isVisible)
    click(window, "Cancel")
    until(lambda: "cancelled" in window.notices.advice.text())
    until(window.side.calibration.isEnabled)
    click(window, "Start calibrating")
    for request in ("Cap the lens", "white card", "colour checker"):
        until(lambda request=request: request in window.notices.request.text())
        click(window, "Continue")
    qtbot.waitUntil(lambda: "now in use" in window.notices.advice.text(), timeout=60_000)
    assert "Leak:" in window.side.calibration.findings.text()
    assert colour_error() < 3

    (saved,) = window.source.bench.path.parent.glob("*.tif")
    window.switch_to(simulated_source((160, 128)))
    until(lambda: "refused" in window.notices.fault.text() and window.video.picture)
    assert field(window).profile.calibration is None
    window.notices.advise("")
    click(window, "Load…")
    answer(saved)
    until(
        lambda: (
            "at 320x256, and this is simulated camera at 160x128" in window.notices.advice.text()
        )
    )
