"""The stage that holds a still scene to its mean, behind a denoiser that erases everything."""

import numpy as np
import pytest

from icmos_models.anchor import Anchor
from icmos_models.evaluation.comparison import LEVELS

GREY = np.full((3, 128, 192), 0.35, np.float32)
BARS = np.zeros_like(GREY)
BARS[2] = 0.25 * np.cos(np.arange(192) * 2 * np.pi / 9)


def run(scenes, frames, level="tube-sharp"):
    anchor, rng = Anchor(*GREY.shape[1:]), np.random.default_rng(0)
    for scene, frame in zip(scenes, frames, strict=True):
        fields = np.stack([LEVELS[level].expose(plane, rng) for plane in scene], dtype=np.float32)
        anchor.restore(fields, shown := frame.copy())
        yield shown


def test_still_bars_in_one_colour_come_back():
    *_, shown = run([GREY + BARS] * 8, [GREY] * 8)
    true = LEVELS["tube-sharp"].truth((GREY + BARS)[2]) - 0.35
    assert ((shown[2] - 0.35) * true).sum() / (true * true).sum() > 0.9


@pytest.mark.parametrize("level", LEVELS)
def test_noise_does_not_come_back(level):
    noise = LEVELS[level].expose(GREY[0], np.random.default_rng(1)).std()
    assert max(shown.std() for shown in run([GREY] * 30, [GREY] * 30, level)) < 0.02 * noise


def test_bars_that_have_gone_leave_no_ghost():
    *_, shown = run([GREY + BARS] * 10 + [GREY], [GREY] * 11)
    assert np.abs(shown - GREY).mean() < 0.005


def test_a_thing_that_red_and_blue_saw_elsewhere_is_not_erased():
    ball, seen = GREY.copy(), GREY.copy()
    ball[:, 48:80, 80:112] = np.reshape((0.1, 0.1, 0.9), (3, 1, 1))
    seen[:] = np.roll(ball[0], -50, axis=1), ball[1], np.roll(ball[2], 50, axis=1)
    *_, shown = run([GREY] * 10 + [seen], [GREY] * 10 + [ball])
    np.testing.assert_allclose(shown, ball, atol=0.01)
