"""Two rules for the shipped models, on scenes that they were never trained on.

Where nothing moves, the picture tends to the mean of the raw fields. What is plainly in the raw
fields is shown. The aims are 95% of lamps and 0.8 of anything's contrast; a lower bound marks a
weakness that the model card lists, and keeps it from growing.
"""

import numpy as np
import pytest

from icmos_models.denoiser import Denoiser
from icmos_models.evaluation import truth
from icmos_models.evaluation.comparison import LEVELS
from icmos_models.evaluation.scores import psnr
from icmos_models.training.noise import expose
from icmos_resources import WEIGHTS

CASES = [("live", "tube-sharp", 1), ("live", "tube-bright", 2), ("quality", "tube-sharp", 3)]


@pytest.fixture(params=CASES, ids=lambda case: "-".join(case[:2]))
def studio(request):
    model, level, seed = request.param
    denoiser = Denoiser.open(WEIGHTS / f"{model}.onnx")
    return truth.Studio(denoiser, LEVELS[level], np.random.default_rng(seed))


@pytest.mark.parametrize(
    ("kind", "share"), [("steady", 0.95), ("paired", 0.95), ("moving", 0.84), ("blinking", 0.76)]
)
def test_lamps_keep_their_light_and_colour(studio, kind, share):
    assert truth.lamps(studio, kind) >= share


def test_gratings_and_text_keep_their_contrast(studio):
    sharp = studio.sensor.spot_px < 1
    assert truth.text(studio) >= (0.8 if sharp else 0.74)
    if sharp:  # a softer tube leaves too little of the finest bars
        assert truth.gratings(studio) >= 0.8


def test_a_flash_that_one_field_saw_is_shown(studio):
    assert truth.flashes(studio) >= 0.8


def test_fast_things_are_shown_in_their_own_colour(studio):
    false_colour, share = truth.fast_things(studio)
    assert false_colour <= 0.35
    assert share >= 0.73


def test_skipped_cycles_are_no_worse_than_no_memory(studio):
    assert truth.skipped_cycles(studio) >= 0


class Unchanged:
    """Shows the raw fields, so the scenes' figures are known."""

    def reset(self):
        pass

    def __call__(self, fields, _elapsed):
        return fields


class Grey(Unchanged):
    def __call__(self, fields, _elapsed):
        return fields[[1, 1, 1]]


def test_the_figures_tell_a_true_picture_from_a_false_one():
    raw, grey = (
        truth.Studio(shows(), LEVELS["paper-low"], np.random.default_rng(0))
        for shows in (Unchanged, Grey)
    )
    assert truth.lamps(raw, "paired") == 1
    assert truth.lamps(grey, "paired") < 0.4
    assert (truth.gratings(raw), truth.flashes(raw)) == pytest.approx((1, 1), abs=0.03)
    assert truth.flashes(grey) < 0.1
    assert truth.fast_things(raw)[0] == pytest.approx(1, abs=0.1)


def test_going_in_and_out_of_binning_makes_no_jump(denoiser):
    rng = np.random.default_rng(0)
    scene = truth.Studio(denoiser, LEVELS["tube-bright"], rng).backdrop(0.25)
    take = expose([scene] * 90, LEVELS["tube-bright"], rng)
    take.fields[12, :, :8, :8:2] += 1  # fine bars, which bring the finest octave in for a while
    frames = [frame[:, 64:] for frame in denoiser.run(take.fields)]
    scores = [psnr(frame, take.truth[0, :, 64:]) for frame in frames]
    assert np.diff(scores[8:]).min() > -0.5
