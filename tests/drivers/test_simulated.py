import numpy as np
import pytest

from icmos_drivers.clock import Clock
from icmos_drivers.field import Colour
from icmos_drivers.simulated.camera import Build, SimulatedCamera
from icmos_drivers.simulated.optics import Optics, SimulatedFilter, SimulatedLamp
from icmos_drivers.simulated.rig import EXPOSURE_S, Photographer
from icmos_drivers.simulated.scene import CHECKER, Scene, patch_box
from icmos_drivers.simulated.tube import LEVELS, SPOT_PX, Tube, white_counts


@pytest.mark.parametrize(("lux", "electrons"), [(5e-2, 25), (1e-2, 5), (5e-3, 2.5), (1e-3, 0.5)])
def test_the_tube_counts_the_stated_photoelectrons(lux, electrons):
    light = (128 / 255) ** 2.2
    field = Tube(seed=0).expose(np.full((700, 700), 128, np.uint8), lux)
    signal = (field - float(LEVELS.black)) / white_counts(lux)
    assert signal.mean() == pytest.approx(light, rel=0.02)
    shot_variance = 2 * light / (electrons * 4 * np.pi * SPOT_PX**2)
    assert signal.var() == pytest.approx(shot_variance, rel=0.25)  # flashes add a little


def test_noise_is_new_in_every_field_and_shared_by_neighbours():
    tube, grey = Tube(seed=0), np.full((300, 300), 150, np.uint8)
    first, second = (tube.expose(grey, 1e-2).ravel() for _ in range(2))
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.04
    assert np.corrcoef(first[1:], first[:-1])[0, 1] > 0.8


def test_darkness_has_read_noise_and_bright_spots_and_glare_stops_at_ten_bits():
    dark = Tube(seed=0).expose(np.zeros((600, 600), np.uint8), 1e-3)
    assert np.median(dark) == LEVELS.black
    assert dark.min() < LEVELS.black < LEVELS.black + 100 < dark.max()
    assert (Tube(seed=0).expose(np.full((50, 50), 255, np.uint8), 1.0) == 1023).all()


def test_only_the_birds_move():
    scene = Scene(1280, 1024)
    changed = scene.plane(Colour.RED, 0) != scene.plane(Colour.RED, 1)
    assert changed[:, :640].any()
    assert changed[:, 640:].any()
    assert not changed[440:].any()


@pytest.mark.parametrize(("settle_s", "seen"), [(0, Colour.GREEN), (1000, Colour.RED)])
def test_an_exposure_before_the_filter_settles_has_the_old_colour(settle_s, seen):
    optics, render = Optics(settle_s, Clock()), Photographer((1280, 1024), SimulatedLamp(lux=5e-2))
    camera = SimulatedCamera(optics, Build(EXPOSURE_S, 0.001), render)
    SimulatedFilter(optics).select(Colour.GREEN)
    camera.trigger()
    x, y, side, _ = patch_box(14)
    counts = camera.fetch(5).pixels[y + 9 : y + side - 9, x + 9 : x + side - 9].mean()
    encoded = 255 * ((counts - LEVELS.black) / white_counts(5e-2)) ** (1 / 2.2)
    assert encoded == pytest.approx(CHECKER[14][seen], abs=3)
