"""What is worked out before the networks run: stillness, fast things, and the finest octave."""

import cv2
import numpy as np
import pytest

from icmos_models import layout
from icmos_models.evaluation.comparison import LEVELS
from icmos_models.fused.rows import halved
from icmos_models.octave import PATIENCE, FinestOctave
from icmos_models.priors import PriorEstimator
from icmos_models.training.noise import Sensor, expose

HEIGHT, WIDTH, CELL_PX = 256, 512, 2 * layout.CELL


def backdrop(rng):
    return cv2.resize(rng.uniform(0.05, 0.3, (16, 32, 3)).astype(np.float32), (WIDTH, HEIGHT))


def last_priors(pictures, rng):
    estimator = PriorEstimator()
    fields = expose(pictures, LEVELS["tube-sharp"], rng).fields
    return [estimator.estimate(halved(cycle)) for cycle in fields][-1].planes


@pytest.mark.parametrize("seed", range(4))
def test_a_still_fence_has_no_steady_flow(seed):
    rng = np.random.default_rng(seed)
    picture = backdrop(rng)
    picture[64:192] += 0.2 + 0.2 * np.cos(np.arange(WIDTH) / rng.uniform(0.7, 3))[:, None]
    steady = last_priors([picture] * 15, rng)[layout.STEADY : layout.STEADY + 2]
    assert np.percentile(np.abs(steady), 95) < 0.02


@pytest.mark.parametrize("seed", range(6))
def test_a_ball_that_moves_further_than_its_size_is_tracked(seed):
    rng = np.random.default_rng(seed)
    scene, colour = backdrop(rng), [(0.9, 0.9, 0.9), (0.02, 0.02, 0.9)][seed % 2]
    step = np.array([rng.choice([-1, 1]) * rng.integers(36, 56), rng.integers(-15, 15)])
    places = (WIDTH // 2, HEIGHT // 2) + step * (np.arange(15)[:, None] - 13)
    priors = last_priors([cv2.circle(scene.copy(), p, 16, colour, -1) for p in places], rng)
    on_ball = priors[:, HEIGHT // 2 // CELL_PX, WIDTH // 2 // CELL_PX]
    assert on_ball[layout.TRACKED] > 0.5
    assert -2 * on_ball[layout.STEADY : layout.STEADY + 2] == pytest.approx(step, abs=3)


def test_two_lamps_that_blink_in_turn_are_not_taken_for_one_that_moves():
    rng = np.random.default_rng(0)
    pictures = [backdrop(np.random.default_rng(1)) for _ in range(15)]
    cv2.circle(pictures[12], (200, 128), 8, (1, 1, 1), -1)
    cv2.circle(pictures[13], (250, 128), 8, (1, 1, 1), -1)
    assert not last_priors(pictures, rng)[layout.TRACKED].any()


def empty(octave, picture, sensor, rng):
    fields = expose([picture] * 3, sensor, rng).fields[0]
    return octave.is_empty(fields, halved(fields), 1.0)


@pytest.mark.parametrize("level", LEVELS)
def test_the_finest_octave_is_left_out_only_behind_a_soft_tube(level):
    rng = np.random.default_rng(0)
    assert empty(FinestOctave(), backdrop(rng), LEVELS[level], rng) == (LEVELS[level].spot_px > 1)


def test_one_small_patch_of_fine_bars_keeps_the_finest_octave_for_a_while():
    rng, octave, clean = np.random.default_rng(0), FinestOctave(), Sensor(read=0.002)
    plain = backdrop(rng)
    barred = plain.copy()
    barred[100:120, 100:120:2] += 0.1
    answers = [empty(octave, p, clean, rng) for p in [plain, barred] + [plain] * PATIENCE]
    assert answers == [True] + [False] * PATIENCE + [True]
