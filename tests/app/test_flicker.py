"""Street lamps: exposures that avoid their flicker, and the evening out of what is left."""

from contextlib import closing
from dataclasses import replace
from functools import cache
from itertools import islice

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from icmos_app.lab.exposure import HIGHLIGHT_BAND, AutoExposure
from icmos_app.pipeline.assemble import Assembler, Cycle
from icmos_app.pipeline.correct import to_linear
from icmos_drivers.config import Timing
from icmos_drivers.devices import Control
from icmos_drivers.field import Colour, Field, Levels
from icmos_drivers.mains import sees_flicker
from icmos_drivers.parts import Parts
from icmos_drivers.rig import Rig
from icmos_drivers.simulated.camera import Build, SimulatedCamera
from icmos_drivers.simulated.optics import Flicker, Optics, SimulatedFilter, SimulatedLamp
from icmos_drivers.simulated.rig import Photographer
from icmos_drivers.simulated.tube import LEVELS

HEIGHT, WIDTH, FIELDS, SETTLED = 96, 128, 90, 14  # the last is in cycles
LAMP = Flicker(0.2)
ROWS, COLUMNS = np.mgrid[:HEIGHT, :WIDTH]
SPOT = (ROWS - 40) ** 2 + (COLUMNS - 60) ** 2 < 36


@cache
def landscape(seed=0):
    """(3, height, width), with shapes of every size and a brighter sky."""
    chance = np.random.default_rng(seed)
    octaves = [
        cv2.resize(
            chance.normal(size=(n, n, 1)) + chance.normal(0, 0.4, (n, n, 3)), (WIDTH, HEIGHT)
        )
        for n in (3, 9, 27)
    ]
    return 0.1 * np.exp(0.4 * sum(octaves).transpose(2, 0, 1) - ROWS / HEIGHT)


def still(n):
    return landscape()[n % 3]


def panned(down, across):
    mirrored = np.pad(landscape(), ((0, 0), (0, HEIGHT), (0, WIDTH)), "symmetric")
    return lambda n: np.roll(mirrored[n % 3], (down(n), across(n)), (0, 1))[:HEIGHT, :WIDTH]


def mains(n, fields_per_s=29.0, delay_s=0.0):
    return LAMP.light(n / fields_per_s + delay_s, 0.001)


def cycles_of(light, electrons=None):
    """`light(n)` is what field n sees, with white at 1."""
    chance, assembler, cycles = np.random.default_rng(1), Assembler(), []
    for n in range(FIELDS):
        seen = (
            chance.gamma(chance.poisson(light(n) * electrons)) / electrons
            if electrons
            else light(n)
        )
        cycles.append(assembler.add(Field(np.fmin(seen, 1), Colour(n % 3), n, Levels(0, 1), 0)))
    return list(filter(None, cycles))


def shown(cycles):
    return np.array([cycle.fields if cycle.evened is None else cycle.evened for cycle in cycles])


def unsteadiness(pictures, truth, where=ROWS >= 0):
    """The deviation, from frame to frame, of each colour's ratio to the truth."""
    ratios = pictures[SETTLED:, :, where].mean(axis=2) / truth[SETTLED:, :, where].mean(axis=2)
    return ratios.std(axis=0).max()


WITHOUT_FLICKER = {
    "still": still,
    "pan": panned(lambda n: 0, lambda n: 5 * n),
    "tilt": panned(lambda n: 9 * n, lambda n: 0),
    "shaking": panned(lambda n: round(3 * np.sin(2.5 * n)), lambda n: 0),
    "cuts": lambda n: landscape(n // 7)[n % 3] * (1 + n // 7 % 3),
    "fade": lambda n: still(n) * 0.97**n,
    "a light switched on": lambda n: still(n) * (1 + (n > 40)),
    "a small lamp, blinking fast": lambda n: still(n) + 0.5 * SPOT * (n % 2),
    "a beacon that lights everything": lambda n: still(n) * (1.5 + np.sin(n / 2) / 2),
    "black": lambda n: 0 * still(n),
}


@pytest.mark.parametrize("electrons", [None, 8])
@pytest.mark.parametrize("scene", WITHOUT_FLICKER)
def test_without_flicker_nothing_is_touched(scene, electrons):
    assert all(cycle.evened is None for cycle in cycles_of(WITHOUT_FLICKER[scene], electrons))


@pytest.mark.parametrize("colour", [(1, 1, 1), (1, 0.5, 0), (0, 0, 1)])
@pytest.mark.parametrize(("period", "duty"), [(4, 0.5), (6.5, 0.5), (10, 0.1), (20, 0.5)])
def test_a_blinking_lamp_that_lights_everything_is_not_flicker(colour, period, duty):
    cycles = cycles_of(lambda n: still(n) * (1 + 0.4 * colour[n % 3] * (n / period % 1 < duty)))
    assert all(cycle.evened is None for cycle in cycles)


@pytest.mark.parametrize("fields_per_s", [13.3, 17.5, 29, 31, 40, 57])
@pytest.mark.parametrize("scene", ["still", "pan"])
def test_flicker_of_forty_percent_is_evened_out_and_the_raw_fields_keep_it(scene, fields_per_s):
    light = still if scene == "still" else panned(lambda n: 0, lambda n: n // 2)
    truth = shown(cycles_of(light))
    cycles = cycles_of(lambda n: light(n) * mains(n, fields_per_s), electrons=400)
    before = unsteadiness(np.array([cycle.fields for cycle in cycles]), truth)
    assert before > 0.1
    assert unsteadiness(shown(cycles), truth) < before / 4
    assert shown(cycles)[SETTLED:].mean() == pytest.approx(truth[SETTLED:].mean(), rel=0.03)
    np.testing.assert_array_equal(cycles[-1].fields, to_linear(cycles[-1].members))


def test_the_bands_of_a_rolling_shutter_are_evened_out():
    delays_s = np.linspace(0, 0.01, HEIGHT)
    cycles = cycles_of(lambda n: still(n) * [[mains(n, 13.7, delay)] for delay in delays_s])
    truth = shown(cycles_of(still))
    for row in (4, 30, 50, 90):
        assert unsteadiness(shown(cycles), truth, row == ROWS) < 0.04


def test_what_the_lamps_do_not_light_or_saturate_stays_as_it_is():
    def light(n):
        return np.where(SPOT, 1, still(n) * np.where(COLUMNS < 80, mains(n), 1))

    cycles = cycles_of(light)
    pictures, truth = shown(cycles), shown(cycles_of(still))
    assert unsteadiness(pictures, truth, COLUMNS < 50) < 0.02
    assert (pictures[:, :, SPOT] == 1).all()
    np.testing.assert_allclose(pictures[..., 88:], truth[..., 88:], rtol=1e-6)


def test_a_lamp_still_blinks_under_flickering_ones():
    on = np.arange(FIELDS) // 7 % 2
    cycles = cycles_of(lambda n: still(n) * mains(n) + 0.3 * SPOT * on[n])
    assert cycles[-1].evened is not None
    added = (shown(cycles) - landscape())[:, :, SPOT].mean(axis=2).ravel()
    np.testing.assert_allclose(added[3 * SETTLED :], 0.3 * on[3 * SETTLED :], atol=0.08)


@pytest.mark.parametrize("colour", [(3, 3, 3), (3, 1, 1), (1, 1, 1.7), (0.3, 0.3, 0.3)])
def test_a_light_that_is_switched_under_flicker_shows_at_once(colour):
    def light(n):
        return 0.5 * still(n) * (colour[n % 3] if n >= 61 else 1)

    ratios = shown(cycles_of(lambda n: light(n) * mains(n))) / shown(cycles_of(light))
    assert 0.75 < ratios.min() <= ratios.max() < 1.3


def test_denoise_gives_steady_colours_under_flicker(icmos, tmp_path):
    fields = [(1e4 * still(n) * mains(n)).astype(np.uint16) for n in range(60)]
    tifffile.imwrite(tmp_path / "in.tif", np.array(fields), photometric="minisblack")
    icmos("denoise", "in.tif", "out.tif", "--black", 0, "--white", 10_000)
    red, green, _ = tifffile.imread(tmp_path / "out.tif")[10:].mean(axis=(1, 2)).T
    assert np.std(np.log(red / green)) < 0.04


def lamplit_rig(clock, **keys):
    optics, lamp = Optics(0.0173, clock), SimulatedLamp(0.05, flicker=Flicker(0.4, 60))
    camera = SimulatedCamera(optics, Build(0.02, 0.001), Photographer((WIDTH, HEIGHT), lamp))
    timing = Timing(sync="software", black_level=LEVELS.black, mains_hz=60, **keys)
    return Rig(Parts(timing, camera.open, lambda _: SimulatedFilter(optics), 0.0173), clock)


@pytest.mark.parametrize(
    ("exposure_ms", "offer"),
    [(4, "8.3333."), ((4, 4, 15), "[8.3333, 8.3333, 16.667]."), (8.3333, ""), (16.667, "")],
)
def test_a_rig_offers_an_exposure_at_which_its_lamps_are_steady(clock, exposure_ms, offer):
    rig = lamplit_rig(clock, exposure_ms=exposure_ms)
    with closing(rig.fields(clock.stop)) as fields:
        greens = [field.pixels.mean() - LEVELS.black for field in islice(fields, 1, 36, 3)]
    assert (np.std(greens) > 0.05 * np.mean(greens)) == bool(offer)
    assert [notice.split(" = ")[1] for notice in rig.notices] == ([offer] if offer else [])


@given(needed_ms=st.floats(2, 90), mains_hz=st.sampled_from([50, 60]), bright=st.booleans())
def test_automatic_exposure_settles_on_whole_periods_where_it_can(needed_ms, mains_hz, bright):
    needed_s = needed_ms / 1e3  # for highlights at 0.6
    exposure_s = needed_s * (2.5 if bright else 0.3)
    automatic = AutoExposure(Control(exposure_s, 1e-4, 0.5), mains_hz)
    field = Field(np.ones((2, 2)), Colour.RED, 0, Levels(0, 1), 0)
    for _ in range(6):
        level = 0.6 * exposure_s / needed_s
        cycle = Cycle(np.empty(0), (replace(field, pixels=field.pixels * min(level, 1)),) * 3)
        better_s = automatic.better(cycle, exposure_s)
        exposure_s = better_s or exposure_s
    assert better_s is None
    assert HIGHLIGHT_BAND[0] <= level <= HIGHLIGHT_BAND[1]
    assert not sees_flicker(exposure_s, mains_hz) or needed_ms < 13
