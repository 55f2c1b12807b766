"""What the shipped model promises, on a scene that it was never trained on."""

import cv2
import numpy as np
import onnx
import pytest

from icmos_drivers.field import Colour
from icmos_drivers.simulated.scene import CHECKER, Scene, patch_box
from icmos_drivers.simulated.tube import LEVELS, Tube, white_counts
from icmos_models import denoiser as denoiser_module
from icmos_models import layout
from icmos_models.denoiser import Denoiser
from icmos_models.errors import ModelError
from icmos_models.fused.rows import halved
from icmos_models.priors import PriorEstimator
from icmos_models.training.noise import Sensor
from icmos_resources import WEIGHTS

SCENE = Scene(640, 512)
BIRDS = np.s_[:, 40:215]


def linear(time_s, field_s=0.0):
    planes = [SCENE.plane(colour, time_s + (colour - 1) * field_s) for colour in Colour]
    return ((np.stack(planes) / 255) ** 2.2).astype(np.float32)


def psnr(picture, truth):
    error = picture.clip(0, 1) ** (1 / 2.2) - truth.clip(0, 1) ** (1 / 2.2)
    return -10 * np.log10(np.mean(error**2))


def noisy(picture, seed=0, sigma=0.04):
    return picture + sigma * np.random.default_rng(seed).standard_normal(picture.shape, np.float32)


def test_a_still_scene_gets_cleaner_with_time(denoiser):
    truth = linear(0)
    scores = [psnr(denoiser(noisy(truth, seed)), truth) for seed in range(12)]
    assert scores[0] > psnr(noisy(truth), truth) + 4
    assert scores[-1] > scores[0] + 2


def test_moving_birds_lose_their_fringes(denoiser):
    for cycle in range(5):
        fields = linear(cycle / 10, field_s=1 / 30)
        frame = denoiser(noisy(fields, cycle, 0.01))
    truth = linear(0.4)
    assert psnr(frame[BIRDS], truth[BIRDS]) > psnr(fields[BIRDS], truth[BIRDS]) + 5


def test_one_cycle_of_shifted_fields_is_aligned(denoiser):
    truth = linear(0)
    fields = np.stack([np.roll(truth[0], (9, -6), (0, 1)), truth[1], np.roll(truth[2], -11, 0)])
    inside = np.s_[:, 20:-20, 20:-20]
    assert psnr(denoiser(fields)[inside], truth[inside]) > psnr(fields[inside], truth[inside]) + 8


@pytest.mark.parametrize(("lux", "tolerance"), [(5e-2, 4), (1e-3, 10)])
def test_the_checker_keeps_its_colours_through_the_tube(denoiser, lux, tolerance):
    tube = Tube(seed=0)
    for _ in range(15):
        counts = np.stack([tube.expose(SCENE.plane(colour, 0), lux) for colour in Colour])
        frame = denoiser((counts.astype(np.float32) - LEVELS.black) / (LEVELS.white - LEVELS.black))
    frame = frame * (LEVELS.white - LEVELS.black) / white_counts(lux)
    corners = [np.array(patch_box(index)[:2]) // 2 + 10 for index in range(24)]
    means = np.array([frame[:, y : y + 22, x : x + 22].mean(axis=(1, 2)) for x, y in corners])
    assert np.abs(255 * means.clip(0) ** (1 / 2.2) - CHECKER).mean() < tolerance


def test_a_dim_scene_is_cleaned_as_well_and_stays_dim(denoiser):
    truth = linear(0)
    bright = denoiser(noisy(truth))
    denoiser.reset()
    dim = denoiser(noisy(truth) / 40)
    assert psnr(40 * dim, truth) > psnr(bright, truth) - 1
    assert dim.mean() == pytest.approx(truth.mean() / 40, rel=0.03)


@pytest.mark.parametrize("colour", [(0, 0, 0), (1, 1, 1), (0.5, 0, 0), (0, 0.2, 0.2)])
def test_a_plain_scene_does_not_drift(denoiser, colour):
    fields = np.tile(np.float32(colour)[:, None, None], (1, 96, 96))
    for _ in range(300):
        frame = denoiser(fields)
    assert np.abs(frame - fields).mean() < 0.015


def test_a_cut_leaves_no_ghost(denoiser):
    for seed in range(10):
        denoiser(noisy(linear(0), seed))
    after = linear(0)[::-1, ::-1].copy()
    frames = [denoiser(noisy(after, seed)) for seed in range(2)]
    denoiser.reset()
    assert psnr(frames[1], after) > psnr(denoiser(noisy(after)), after) - 1


def test_frames_and_fields_are_left_alone_by_later_steps(denoiser):
    fields = noisy(linear(0))
    given, frame = fields.copy(), denoiser(fields)
    kept = frame.copy()
    for _ in range(3):
        denoiser(linear(1))
    np.testing.assert_array_equal(frame, kept)
    np.testing.assert_array_equal(fields, given)


def test_fields_that_are_not_numbers_are_refused_and_spoil_nothing(denoiser):
    fields = linear(0)
    fields[1, 5, 5] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        denoiser(fields)
    assert psnr(denoiser(linear(0)), linear(0)) > 30


def test_skipped_cycles_do_not_exaggerate_the_motion_between_fields():
    estimator = PriorEstimator()
    estimator.estimate(halved(linear(0)))
    priors = estimator.estimate(halved(np.roll(linear(0), 12, axis=2)), cycles_elapsed=2).planes
    steady, previous = 2 * np.median(priors[[layout.STEADY, layout.TO_PAST], 30:], axis=(1, 2))
    assert (steady, previous) == pytest.approx((-2, -12), abs=0.2)


@pytest.mark.filterwarnings("ignore")
def test_a_driver_without_working_cuda_gives_the_cpu_and_says_so(monkeypatch, capfd):
    if denoiser_module.has_cuda_driver():
        pytest.skip("this computer has a CUDA driver")
    monkeypatch.setattr(denoiser_module, "has_cuda_driver", lambda: True)
    device = Denoiser.open(WEIGHTS / "live.onnx").device
    assert device.startswith("CPU")
    assert "not CUDA" in device
    assert "pip install" in device
    assert not capfd.readouterr().out  # which would break --json


def test_wrong_model_files_are_refused_by_cause(tmp_path):
    def complaint(content):
        (tmp_path / "model.onnx").write_bytes(content)
        with pytest.raises(ModelError) as caught:
            Denoiser.open(tmp_path / "model.onnx")
        return str(caught.value)

    model = onnx.load(WEIGHTS / "live.onnx")
    assert "cut short" in complaint(model.SerializeToString()[:5000])
    assert "not a model made by" in complaint(b"")
    del model.graph.node[:]
    assert "does not run" in complaint(model.SerializeToString())
    onnx.helper.set_model_props(model, {"icmos_format": "99"})
    assert "newer icmos" in complaint(model.SerializeToString())


def dark_tube(truth, seed):
    sensor, rng = Sensor(read=0.004, electrons=0.5, spot_px=1.5), np.random.default_rng(seed)
    return np.stack([sensor.expose(plane, rng) for plane in truth], dtype=np.float32)


def test_a_still_scene_in_the_dark_goes_on_improving_for_30_frames(denoiser):
    truth = np.stack([cv2.GaussianBlur(plane, (0, 0), 1.5) for plane in linear(0)])
    scores = [psnr(denoiser(dark_tube(linear(0), seed)), truth) for seed in range(30)]
    assert scores[29] > scores[9] + 1 > scores[0] + 4


def test_a_still_scene_without_noise_is_left_nearly_alone(denoiser):
    assert min([psnr(denoiser(linear(0)), linear(0)) for _ in range(30)][2:]) > 39


@pytest.mark.parametrize("light", [0.2, 4])
def test_two_frames_after_a_change_of_light_are_as_good_as_a_fresh_start(denoiser, light):
    for seed in range(30):
        denoiser(noisy(linear(0) / max(1, light), seed, 0.02))
    after = linear(0) * min(1, light)
    *_, carried_on = (denoiser(noisy(after, seed, 0.02)) for seed in (50, 51, 52))
    *_, fresh = denoiser.run(noisy(after, seed, 0.02) for seed in (50, 51, 52))
    assert psnr(carried_on, after) > psnr(fresh, after) - 1


def test_a_moving_object_leaves_no_trail(denoiser):
    def scene(x):
        picture = np.full((3, 96, 320), 0.1, np.float32)
        picture[:, 32:64, max(0, x - 24) : max(0, x)] = 0.7
        return picture

    for cycle in range(-20, 12):
        fields = np.stack([scene(24 * cycle + 8 * (colour - 1))[colour] for colour in Colour])
        frame = denoiser(noisy(fields, cycle + 20))
    behind = frame[:, 36:60, 24 * 11 - 72 : 24 * 11 - 36]
    assert np.abs(behind.mean(axis=1) - 0.1).max() < 0.03


def test_fields_40_pixels_apart_are_aligned(denoiser):
    truth = linear(0)
    fields = np.stack([np.roll(truth[0], 40, 1), truth[1], np.roll(truth[2], -40, 1)])
    inside = np.s_[:, :, 50:-50]
    assert (
        psnr(denoiser(noisy(fields, sigma=0.01))[inside], truth[inside])
        > psnr(fields[inside], truth[inside]) + 10
    )


def test_nothing_drifts_in_10000_frames(denoiser):
    truth = np.ascontiguousarray(linear(0)[:, 300:364, 100:164])
    frames = denoiser.run(noisy(truth, seed) for seed in range(10_000))
    scores = np.array([psnr(frame, truth) for frame in frames])
    assert scores[-500:].mean() == pytest.approx(scores[100:600].mean(), abs=0.5)


def test_quality_beats_live_and_gains_from_looking_ahead(denoiser):
    quality, truth = Denoiser.open(WEIGHTS / "quality.onnx"), linear(0.1)
    cycles = [noisy(linear(cycle / 10, 1 / 30), cycle) for cycle in range(10)]
    live, at_once, ahead = (
        psnr(list(model.run(cycles[:count]))[1], truth)
        for model, count in ((denoiser, 2), (quality, 2), (quality, 10))
    )
    assert live < at_once < ahead


def test_quality_refuses_a_picture_that_would_use_up_the_memory():
    with pytest.raises(ModelError, match="9 million"):
        Denoiser.open(WEIGHTS / "quality.onnx")(np.zeros((3, 3008, 3008), np.float32))
