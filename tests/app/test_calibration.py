"""Calibrations: that they remove the simulator's defects, scale, travel and go on opening."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile

from icmos_app.errors import InputError
from icmos_app.export.job import Export, Order
from icmos_app.lab import defects
from icmos_app.lab.calibrating import STEPS, Calibrating
from icmos_app.lab.calibration_file import read_calibration, write_calibration
from icmos_app.lab.procedure import Feed, Guide
from icmos_app.pipeline.assemble import Assembler
from icmos_app.pipeline.correct import to_linear
from icmos_app.pipeline.display import View
from icmos_app.pipeline.runner import Pipeline, Stage
from icmos_app.session.reader import Session
from icmos_app.sources import simulated_source
from icmos_drivers.calibration import Calibration, Profile
from icmos_drivers.field import Colour, Field, Levels

SAMPLE = Path(__file__).parents[1] / "data/session-calibration-format-1"


def cycle(counts, calibration, exposure_s=0.01, gain=0, start=0):
    return [
        Field(
            np.broadcast_to(counts[colour], (4, 6)).round().astype(np.uint16),
            colour,
            start + colour,
            Levels(0, 1010),
            0,
            exposure_s=exposure_s,
            gain=gain,
            profile=Profile("", calibration),
        )
        for colour in Colour
    ]


def calibrate(source, steps=STEPS):
    feed, guide = Feed(), Guide()
    job = Calibrating(source.bench, feed, guide)
    stream = Pipeline(source.fields, [Stage("acquire", feed.offer)], live=True)
    with stream as feed.stream, ThreadPoolExecutor(1) as worker:
        running = worker.submit(job.run, None, steps, lambda _: source.areas)
        while not running.done():
            guide.answer()
            guide.cancel.wait(0.01)
    return read_calibration(running.result()), job.findings


def test_a_calibration_finds_each_of_the_simulators_defects():
    source = simulated_source((480, 384))
    exact, (found, findings) = source.bench.built_in, calibrate(source)
    assert found.hot.tolist() == exact.hot.tolist() != []
    assert (found.dark - exact.dark).std() < 0.35 < 1.2 < np.median(exact.dark, axis=0).std()
    hot = np.unravel_index(exact.hot, exact.dark.shape)
    np.testing.assert_allclose(found.dark_current[hot], exact.dark_current[hot], rtol=0.05)
    assert np.abs(found.flat / exact.flat - 1).mean() < 0.008
    assert np.corrcoef(found.pattern.ravel(), exact.pattern.ravel())[0, 1] > 0.75
    assert found.leak_s == pytest.approx(exact.leak_s, rel=0.25)
    assert found.balance == pytest.approx(exact.balance, rel=0.03)
    before, after = (float(findings[-1].split()[n]) for n in (2, 5))
    assert after < 3 < 5 < before
    assert simulated_source((480, 384)).rig.settings.profile.calibration.name == found.name


def test_one_step_keeps_the_other_parts_and_the_earlier_file():
    first, _ = calibrate(simulated_source((160, 128)), ["dark"])
    source = simulated_source((160, 128))
    second, _ = calibrate(source, ["flat"])
    np.testing.assert_array_equal(second.dark, first.dark)
    assert not np.array_equal(second.pattern, first.pattern)
    assert len(list(source.bench.path.parent.glob("*.tif"))) == 2


def test_a_scene_is_taken_neither_for_the_dark_nor_for_a_card():
    source = simulated_source((160, 128))
    source.rig.parts = replace(source.rig.parts, show=None)  # nobody does as they are asked
    for step, cause in (("dark", "not dark"), ("flat", "not a plain white card")):
        with pytest.raises(InputError, match=cause):
            calibrate(source, [step])
    assert not source.bench.path.exists()
    with pytest.raises(InputError, match="too dark"):
        defects.flat_field(np.zeros((3, 64, 64), np.float32))


@pytest.mark.parametrize(
    ("exposure_s", "gain", "fits"),
    [(0.01, 0, True), (0.04, 0, True), (0.2, 0, False), (0.01, 6, False)],
)
def test_the_dark_frame_scales_with_exposure_and_is_set_aside_past_that(exposure_s, gain, fits):
    current = np.zeros((4, 6), np.float32)
    current[1, 2] = 2000
    calibration = Calibration(
        "", "", (6, 4), 0.01, 0, dark=10 + 0.01 * current, dark_current=current
    )
    fields = cycle([110 + exposure_s * current] * 3, calibration, exposure_s, gain)
    expected = 0.1 + (0 if fits else exposure_s * current / 1000)
    np.testing.assert_allclose(to_linear(fields)[0], expected + 0 * current, atol=1e-5)
    assert ("set aside" in fields[0].dark_misfit) != fits


@pytest.mark.parametrize("exposure_s", [0.005, 0.02])
def test_the_leak_is_undone_at_any_exposure_even_as_the_scene_changes(exposure_s):
    calibration, leak = Calibration("", "", (6, 4), leak_s=0.001), 0.001 / exposure_s
    light = np.array([800, 100, 800] * 2 + [100, 800, 100] * 2, float)
    counts = (1 - leak) * light + leak * np.r_[800, light[:-1]]
    assembler, seen = Assembler(), []
    for start in range(0, 12, 3):
        *_, joined = map(assembler.add, cycle(counts[start:], calibration, exposure_s, start=start))
        seen += list(1010 * joined.fields[:, 0, 0])
    np.testing.assert_allclose(seen, light, atol=1 + 1500 * leak**3)


def test_hot_pixels_are_mended_in_corners_and_in_pairs():
    hot, counts = np.array([0, 8, 9, 23], np.int32), np.full((4, 6), 101)
    counts.flat[hot] = 1000
    calibration = Calibration("", "", (6, 4), hot=hot)
    np.testing.assert_allclose(to_linear(cycle([counts] * 3, calibration)), 0.1, rtol=1e-6)


def test_format_1_opens_whole():
    calibration = read_calibration(SAMPLE / "calibration-1.tif")
    facts = (calibration.name, calibration.camera, calibration.size, calibration.tube_gain)
    assert facts == ("première", "a camera", (6, 4), "4")
    assert (calibration.exposure_s, calibration.gain, calibration.leak_s) == (0.01, 3, 0.001)
    assert (calibration.hot.tolist(), calibration.balance) == ([8], (2, 1, 0.5))
    assert calibration.matrix == ((0.75, 0.25, 0), (0, 1, 0), (0, 0, 1))
    assert (calibration.dark[0, 5], calibration.dark_current[0, 0]) == (15, 100)
    assert calibration.flat[:, 3, 5].tolist() == [2, 4, 2]
    with Session(SAMPLE) as session:
        profiles = [session.label(n).profile for n in (0, 3)]
    assert [(p.mode, p.balance) for p in profiles] == [("moon", None), ("moon", (1, 1, 1))]


def test_an_export_applies_the_calibration_that_the_session_holds(tmp_path):
    with Session(SAMPLE) as session:
        Export(session, Order(tmp_path / "a.tif", View.RAW)).run(None)
    pages = tifffile.imread(tmp_path / "a.tif") / 65535
    grey = 100 / (1023 - 12.5)  # each pixel holds 100 counts over its dark level, bar the hot one
    np.testing.assert_allclose(pages[0, 1, 2], np.multiply(grey, (2, 2, 0.5)), atol=1e-4)
    np.testing.assert_allclose(pages[1, 3, 5], np.multiply(grey, (2.5, 4, 2)), atol=1e-4)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-30]), "damaged"),
        (lambda path: tifffile.imwrite(path, np.zeros((4, 6))), "not a calibration"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b'n": 1', b'n": 2')), "newer"),
        (lambda path: write(path, Calibration("other", "", (8, 8))), "'other' is refused"),
        (
            lambda path: write(path, Calibration("", "", (6, 4), dark=np.full((4, 6), np.nan))),
            "dam",
        ),
    ],
)
def test_a_spoilt_calibration_is_refused_rather_than_skipped(tmp_path, spoil, cause):
    spoil(shutil.copytree(SAMPLE, tmp_path / "s") / "calibration-1.tif")
    with Session(tmp_path / "s") as session, pytest.raises(InputError, match=cause):
        session.label(0)


def write(path, calibration):
    with path.open("wb") as file:
        write_calibration(file, calibration)
