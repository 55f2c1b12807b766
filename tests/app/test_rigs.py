"""The commands and the window on rigs."""

import json
import os
import tomllib
from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import Qt

from icmos_app.doctor import checks
from icmos_app.lab.bench import Bench
from icmos_app.pipeline.assemble import Assembler
from icmos_app.preferences import last_rig
from icmos_app.sources import Source, rig_source, simulated_source
from icmos_drivers.clock import Clock
from icmos_drivers.config import Timing
from icmos_drivers.errors import RigError
from icmos_drivers.field import Colour, Field, Levels
from icmos_drivers.parts import Parts
from icmos_drivers.rig import Rig
from icmos_drivers.simulated.camera import Build, CameraFaults, SimulatedCamera
from icmos_drivers.simulated.optics import Optics, SimulatedFilter

RED, GREEN, GREY, CAPPED = (600, 90, 60), (90, 500, 80), (300, 300, 300), (0, 0, 0)


class Card:
    """A rig that looks at one plain colour, which the test can change."""

    def __init__(self, sync, colour=GREY, wiring=(0, 1, 2)):
        self.colour, self.wiring, self.faults = colour, list(wiring), CameraFaults()
        optics, timing = Optics(0.001, Clock()), Timing(sync=sync, black_level=40)
        build = Build(0.002, 0.001, 0.02 if sync == "self-stepping" else None)
        camera = SimulatedCamera(optics, build, self.render, self.faults)
        self.parts = Parts(timing, camera.open, lambda _: SimulatedFilter(optics), 0.001)
        if sync == "self-stepping":
            optics.change(Colour.BLUE)
            optics.pulse = lambda at_s: optics.change(Colour((optics.colour + 1) % 3), at_s)
            self.parts = replace(self.parts, open_filter=None)

    def render(self, exposure):
        light = np.dot(exposure.shares, np.array(self.colour)[self.wiring])
        return np.full((64, 80), 37 + light, np.uint16)


def test_view_runs_the_real_drivers_and_remembers_the_rig(icmos, varispec_rig, tmp_path):
    report = icmos("view", "--rig", "rig.toml", "--seconds", 3).stderr
    assert "rig.toml" in report
    assert "frames/s" in report
    assert b"W 460.00" in varispec_rig.controller.commands
    assert last_rig() == tmp_path / "rig.toml"
    assert "rig.toml" in icmos("view", "--seconds", 0).stderr

    varispec_rig.unplug()
    complaint = icmos.refuses("view", "--seconds", 0)
    assert "The filter on" in complaint
    assert "--simulate" in complaint
    assert "Simulated" in icmos("view", "--simulate", "--seconds", 0).stderr


def test_view_names_a_missing_camera(icmos, varispec_rig, tmp_path):
    rig = tmp_path / "rig.toml"
    rig.write_text(rig.read_text().replace("SN_InterfaceA_0", "SN_1"))
    assert "find the camera SN_1" in icmos.refuses("view", "--rig", rig)
    assert last_rig() is None


def test_doctor_checks_the_real_drivers(icmos, varispec_rig):
    report = icmos("doctor", "--rig", "rig.toml").stdout
    for finding in (
        "camera SN_InterfaceA_0",
        "Denoiser:",
        "VariSpec 50527",
        "fields/s",
        "1280x1024",
        "skipped",
    ):
        assert finding in report
    varispec_rig.unplug()
    process = icmos.start("doctor", "--rig", "rig.toml")
    report, complaint = process.communicate(timeout=120)
    assert process.returncode == 1
    assert "FAILED  filter" in report
    assert "ok      camera" in report
    assert complaint.endswith("These checks failed: filter.\n")


def test_doctors_starter_file_works_once_its_gaps_are_filled(
    icmos, varispec_rig, tlsimu, tmp_path, monkeypatch
):
    monkeypatch.setenv("GENICAM_GENTL64_PATH", str(tlsimu.parent))
    icmos("doctor", "--write", "any.toml")
    assert tomllib.loads((tmp_path / "any.toml").read_text())["filter"]["kind"] == "?"
    assert "--force" in icmos.refuses("doctor", "--write", "any.toml")
    icmos("doctor", "--write", "new.toml", "--filter", "VariSpec")
    starter = tmp_path / "new.toml"
    assert tomllib.loads(starter.read_text())["camera"]["width"] == 1280
    starter.write_text(starter.read_text().replace('port = "?"', f'port = "{varispec_rig.path}"'))
    assert "fields/s" in icmos("doctor", "--rig", starter, "--no-light").stdout


def test_doctor_lists_a_cameras_features(icmos, viky):
    assert (
        '  PixelFormat = "RGBa8"  # one of ' in icmos("doctor", "--cti", viky, "--features").stdout
    )


def test_without_genicam_only_the_camera_is_missing(icmos, varispec_rig, tmp_path, monkeypatch):
    (site := tmp_path / "site").mkdir()
    for name in ("genicam", "harvesters"):
        (site / f"{name}.py").write_text("raise ModuleNotFoundError(__name__)")
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    process = icmos.start("doctor", "--rig", "rig.toml")
    report, complaint = process.communicate(timeout=120)
    assert "Denoiser:" in report
    assert complaint.startswith("icmos: The GenICam driver is not installed")
    assert "Simulated" in icmos("view", "--simulate", "--seconds", 0).stderr


def guided(card, check):
    def person(request):
        card.colour = {"lens": CAPPED, "red": RED, "green": GREEN}[request.split()[-1]]

    with checks.running(card.parts) as run:
        return check(run, person)


def test_doctor_measures_black_only_in_the_dark():
    card = Card("software")
    assert guided(card, checks.measure_black).endswith("black_level = 37.0")
    with pytest.raises(RigError, match="capped"):
        guided(Card("software", (900,) * 3), lambda run, _: checks.measure_black(run, print))


@pytest.mark.parametrize("sync", ["software", "self-stepping"])
def test_doctor_finds_swapped_colours(sync):
    assert guided(Card(sync), checks.check_colour_order) == "red, green, blue"
    with pytest.raises(RigError, match="order"):
        guided(Card(sync, wiring=(2, 1, 0)), checks.check_colour_order)


def test_the_sequencing_bench_covers_each_filter_and_shutter(icmos):
    rates = json.loads(icmos("bench", "--sequencing", "--frames", 1, "--json").stdout)
    assert len({(rate["filter"], rate["shutter"]) for rate in rates}) == 8
    assert all(rate["fields_per_s"] > 0 for rate in rates)


def test_a_longer_exposure_for_one_colour_does_not_tint_the_picture():
    assembler = Assembler()
    for colour, ratio in zip(Colour, (0.5, 1, 3), strict=True):
        pixels = np.full((2, 2), 10 + 20 * ratio)
        cycle = assembler.add(
            Field(pixels, colour, colour, Levels(10, 110), 0, relative_exposure=ratio)
        )
    np.testing.assert_allclose(cycle.fields, 0.2, rtol=1e-6)


def test_the_window_opens_a_rig_and_rides_out_an_unplug(
    open_window, until, choose, varispec_rig, tmp_path
):
    window = open_window(simulated_source((320, 256)))
    choose(window.file_menu, "Open rig", tmp_path / "rig.toml")
    until(lambda: window.video.picture and window.video.picture.pixels.shape == (1024, 1280))
    assert not window.video.caution
    assert "Bright light" in window.notices.advice.text()
    assert not window.side.camera.exposure.isEnabled()

    varispec_rig.unplug()
    until(lambda: "STALE" in window.video.alarm)
    assert window.notices.fault.text().startswith("Reconnecting. The filter on")
    varispec_rig.plug_in()
    until(lambda: not window.video.alarm and "Gaps: 1," in window.side.camera.losses.text())
    assert not window.notices.fault.isVisible()


def test_a_rig_that_fails_in_the_window_never_shows_the_simulator(
    open_window, until, choose, varispec_rig, tmp_path
):
    window = open_window(simulated_source((320, 256)))
    (tmp_path / "bad.toml").write_text("[camera]")
    choose(window.file_menu, "Open rig", tmp_path / "bad.toml")
    until(lambda: "camera.sync is missing" in window.notices.advice.text())
    assert window.video.caution == "SIMULATED"

    varispec_rig.unplug()
    window.switch_to(rig_source(tmp_path / "rig.toml"))
    until(lambda: "cannot be opened" in window.notices.fault.text())
    assert window.video.picture is None


def test_exposure_and_gain_change_live(qtbot, open_window, until):
    window = open_window(simulated_source((320, 256)))
    panel, before = window.side.camera, window.video.picture.measured.frame.denoised.mean()
    until(panel.exposure.isEnabled)
    for box, text in ((panel.exposure, "5"), (panel.gain, "6.02")):
        box.selectAll()
        qtbot.keyClicks(box, text)
        qtbot.keyClick(box, Qt.Key.Key_Return)
    until(
        lambda: (
            (window.video.picture.last_field.exposure_s, window.video.picture.last_field.gain)
            == (0.005, 6.02)
        )
    )
    assert window.video.picture.measured.frame.denoised.mean() == pytest.approx(
        before * 0.5, rel=0.1
    )


def test_the_guided_phase_check(open_window, until, click, tmp_path):
    card = Card("self-stepping")
    rig = Rig(card.parts)
    window = open_window(Source("card", rig.fields, bench=Bench(rig, tmp_path / "lab.toml")))
    assert window.video.caution == "COLOURS UNVERIFIED"
    click(window, "Check")
    until(lambda: "No colour stood out" in window.notices.advice.text())

    def check_with_red():
        card.colour = RED
        click(window, "Check")
        until(lambda: not window.video.caution)
        assert window.video.picture.measured.frame.raw.fields[:, 0, 0].argmax() == Colour.RED

    check_with_red()
    click(window, "Rotate")
    until(lambda: window.video.caution)
    assert window.video.picture.measured.frame.raw.fields[:, 0, 0].argmax() != Colour.RED
    check_with_red()
    card.faults.drop = 0.05
    until(lambda: window.video.caution)
    until(lambda: window.showing.reports()[0].dropped)


def test_a_mistake_that_only_a_frame_shows_is_still_an_error_at_the_start(
    icmos, varispec_rig, tmp_path
):
    rig = tmp_path / "rig.toml"
    rig.write_text(rig.read_text().replace("# black_level = 0", "black_level = 300"))
    assert "black_level must be below 255" in icmos.refuses("record", "s", "--rig", rig)
    assert "black_level must be below 255" in icmos.refuses("view", "--rig", rig, "--seconds", 1)
