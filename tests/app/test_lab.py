"""The lab's arithmetic, against cases whose answers are known."""

from dataclasses import replace
from math import erf

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from icmos_app.errors import USER_ERRORS, InputError
from icmos_app.lab.chart import TRUTH, colour_errors, fit_colour
from icmos_app.lab.exposure import OverLight
from icmos_app.lab.meter import Meter
from icmos_app.lab.metrics import Region
from icmos_app.lab.regions import Area, lay_checker, propose_flat, simulated_areas
from icmos_app.lab.setup import BLANK, Mode, read_setup, write_setup
from icmos_app.lab.sharpness import mtf50
from icmos_app.pipeline.assemble import Cycle
from icmos_app.pipeline.display import thumbnail
from icmos_app.pipeline.frame import Frame
from icmos_drivers.field import Colour, Field, Levels
from icmos_drivers.simulated.scene import Scene

RNG = np.random.default_rng(0)
SCENE = Scene(640, 512)


def picture(time_s=0):
    return 0.8 * (np.stack([SCENE.plane(c, time_s) for c in Colour]) / np.float32(255)) ** 2.2


def edge(sigma, slope=0.1):
    y, x = np.mgrid[-48:48, -56:56]
    distances = (x - slope * y) / np.hypot(1, slope)
    return (0.4 + 0.2 * np.vectorize(erf)(distances / sigma / 2**0.5)).astype(np.float32)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("sigma", [0.6, 1.5, 3])
def test_mtf50_of_a_gaussian_edge(sigma, turns):
    noisy = edge(sigma) + RNG.normal(0, 0.003, (96, 112)).astype(np.float32)
    assert mtf50(np.rot90(noisy, turns)) == pytest.approx(0.1874 / sigma, rel=0.05)


def test_what_is_no_slanted_edge_has_no_mtf50():
    noise = RNG.random((64, 64), np.float32)
    for light in (edge(1, slope=0), noise, noise + np.linspace(0, 1, 64), 0 * noise, edge(1)[:8]):
        assert mtf50(light) is None


def test_colour_error_ignores_exposure_and_a_fit_undoes_crosstalk():
    assert colour_errors(0.03 * TRUTH).max() < 1e-6
    seen = TRUTH @ np.array([[0.6, 0.15, 0], [0.1, 0.8, 0.1], [0.02, 0.1, 0.4]]).T
    assert colour_errors(seen).mean() > 8
    balance, matrix = fit_colour(seen)
    assert colour_errors(seen * balance @ np.transpose(matrix)).max() < 0.3


@given(st.permutations([0, 5, 18, 23]), st.integers(0, 3))
def test_the_checker_is_laid_from_corners_in_any_order_and_any_way_up(order, turns):
    marks = np.zeros((1, 512, 640))
    for area in simulated_areas((640, 512))[:24]:
        area.box.cut(marks)[:] = area.patch
    marks, turned = (np.rot90(x, turns, (1, 2)) for x in (marks, STILL))
    corners = [np.argwhere(marks[0] == patch + 1).mean(axis=0)[::-1] for patch in order]
    assert [np.median(a.box.cut(marks)) for a in lay_checker(corners, turned)] == [*range(1, 25)]


STILL = picture()


@pytest.mark.parametrize(
    "corners",
    [
        [(9, 9)] * 4,
        [(50, 50), (99, 99), (150, 150), (200, 200)],
        [(0, 0), (639, 0), (639, 511), (0, 511)],
    ],
)
def test_points_that_frame_no_checker_are_refused(corners):
    with pytest.raises(InputError, match="four points"):
        lay_checker(corners, STILL)


def test_proposed_regions_are_flat_still_and_apart():
    frames = [picture(t) for t in np.arange(0, 6, 0.4)]
    noisy = frames[-1] + RNG.normal(0, 0.003, STILL.shape).astype(np.float32)
    areas = propose_flat(noisy, [thumbnail(f, np.eye(3)) for f in frames], [])
    assert len(areas) == 8
    covered = np.zeros((1, 512, 640))
    for area in areas:
        area.box.cut(covered)[:] += 1
        assert np.std([area.box.cut(f) for f in frames], axis=(0, 2, 3)).max() < 0.012
    assert covered.max() == 1
    assert propose_flat(0 * STILL, [], []) == []


def test_temporal_snr_ignores_texture_and_starts_again_with_the_denoiser():
    texture = cv2.resize(RNG.uniform(0.3, 0.5, (8, 8)), (200, 200))
    meter, areas = Meter(20), [Area("a", Region(0, 0, 200, 200)), Area("off", Region(199, 0, 9, 9))]

    def add(epoch):
        raw, clean = (
            np.float32([texture + RNG.normal(0, s, texture.shape)] * 3) for s in (0.04, 0.004)
        )
        members = (Field(texture, Colour.RED, 0, Levels(0, 1), 0, epoch),) * 3
        meter.add(Frame(Cycle(raw, members), clean, brightening=7), areas)

    for _ in range(20):
        add(epoch=0)
    (result,) = meter.results()
    assert (result.raw.snr_db, result.denoised.snr_db) == pytest.approx((20, 40), abs=0.5)
    assert result.denoised.mean == pytest.approx(255 * 0.4 ** (1 / 2.2), abs=3)
    add(epoch=1)
    assert meter.results()[0].raw.snr_db is None


@given(st.lists(st.booleans(), max_size=20))
def test_only_sustained_saturation_warns_even_in_one_colour(bright_cycles):
    watch, run = OverLight(), 0
    lit = Field(np.full((8, 8), 1023), Colour.RED, 0, Levels(0, 1023), 0)
    for number, bright in enumerate(bright_cycles):
        was, run = watch.warning, run + 1 if bright else 0
        for step in range(3):
            pixels = lit.pixels if bright and step == 0 else lit.pixels // 2
            watch.note(replace(lit, pixels=pixels, arrived_s=0.3 * number + 0.1 * step))
        assert watch.warning or run < 5
        assert was or run >= 5 or not watch.warning


NAMES = st.text(st.characters(codec="utf-8"), min_size=1, max_size=50).map("<{}>".format)


@given(st.lists(NAMES, unique=True, min_size=1, max_size=3))
def test_any_names_survive_the_lab_file(tmp_path_factory, names):
    areas = tuple(Area(name, Region(n, 2, 3, 4), n + 1) for n, name in enumerate(names))
    setup = BLANK.with_areas(areas).changed(notes=names[0], mode=[Mode(name=names[0], lux=1e-4)])
    write_setup(path := tmp_path_factory.mktemp("lab") / "lab.toml", setup)
    assert read_setup(path) == setup
    assert read_setup(path).areas == areas


def test_saving_keeps_what_a_person_typed(tmp_path):
    (path := tmp_path / "lab.toml").write_text(
        "\ufeff[[mode]]  # Ann's\r\nname = 'moon'\r\nlux = 1e-1\r\n"
    )
    setup = read_setup(path).changed(tube_gain="4").with_areas([Area("a", Region(1, 2, 3, 4))])
    write_setup(path, setup)
    assert read_setup(path) == setup
    assert "# Ann's" in path.read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[mode]]\nname = 'a'\nlux = -1", "mode 1 lux"),
        ("[[mode]]\nname = 'a'\nlux = 1\nexposure = 3", "exposure: there is no such key"),
        ("[[mode]]\nname = 'a'\nlux = 1\n" * 2, "'a' is used twice"),
        ("[[region]]\nname = 'a'\nbox = [1, 2, 0, 4]", "region 1 box 3"),
        ("version = 2", "newer icmos"),
        ("notes = ", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_lab_file_is_named(tmp_path, text, cause):
    (tmp_path / "lab.toml").write_text(text)
    with pytest.raises(USER_ERRORS, match=cause):
        read_setup(tmp_path / "lab.toml")
