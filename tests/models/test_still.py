import subprocess
import sys
from concurrent.futures import CancelledError
from itertools import islice
from threading import Event

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

from icmos_drivers.simulated.tube import LEVELS, SPOT_PX, Tube
from icmos_models.errors import ModelError
from icmos_models.still import presets
from icmos_models.still.clipping import unclipped
from icmos_models.still.detail import add_detail
from icmos_models.still.enhancer import enhance
from icmos_models.still.evaluation import METHODS, Trial, add_noise
from icmos_models.still.fusion import collapse, fused_change, laplacian_pyramid
from icmos_models.still.grain import Grain
from icmos_models.still.prior import fit
from icmos_models.still.prior.lpips import STAGES, Lpips
from icmos_models.still.prior.network import Shape, hourglass
from icmos_models.still.refinement import STRIP, Window, refine, summed_area
from icmos_models.still.tiles import by_tiles

PHOTO = cv2.resize(data.astronaut(), (256, 256), interpolation=cv2.INTER_AREA)
FACE = PHOTO[32:96, 80:144]
sides = st.integers(1, 70)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32)


def hue(picture):
    return cv2.cvtColor(picture.astype(np.float32), cv2.COLOR_RGB2HSV)[..., 0]


@pytest.fixture
def small_network(monkeypatch):
    """Table 1's network takes a tenth of a second a step."""
    monkeypatch.setattr(fit, "Shape", lambda: Shape(levels=2, filters=24))


@given(sides, sides, st.sampled_from([1, 3]), st.integers(1, 6))
def test_the_pyramid_gives_its_picture_back(height, width, channels, levels):
    picture = (65535 * noise(height, width, channels)).round()
    bands = laplacian_pyramid(picture, levels)
    assert len(bands) == levels
    np.testing.assert_array_equal(collapse(bands).round().reshape(picture.shape), picture)


def test_fusion_equals_blending_two_pyramids():
    plain, enhanced, alphas = noise(45, 67, 3), noise(45, 67, 3, seed=1), (1, 0.2, 0.7, 0, 0.9)
    pyramids = (laplacian_pyramid(x, 5) for x in (plain, enhanced))
    blended = collapse([w * a + (1 - w) * b for w, a, b in zip(alphas, *pyramids, strict=True)])
    np.testing.assert_allclose(plain + fused_change(enhanced - plain, alphas), blended, atol=1e-5)


def test_a_table_is_exact_for_the_widest_and_brightest_16_bit_picture():
    counts = np.random.default_rng(0).integers(65000, 65536, (STRIP + 16, 16384))
    table = np.zeros((2, len(counts) + 1, 16384 + 17))
    summed_area(counts.astype(np.float32), 0, 8, table)
    padded = np.pad(counts, ((0, 0), (8, 8)), "edge")
    for sums, values in zip(table, (padded, padded**2), strict=True):
        np.testing.assert_array_equal(sums[1:, 1:].astype(np.int64), values.cumsum(0).cumsum(1))


@pytest.mark.parametrize("radius", [1, 8])
def test_refinement_matches_direct_sums_on_a_large_16_bit_picture(radius):
    random = np.random.default_rng(0)
    counts = random.integers(65520, 65536, (3001, 4003), np.uint16)  # faint detail, near white
    refined = refine(counts.astype(np.float32), [Window(radius, 1, 0.5)], noise=4)
    padded = np.pad(counts, radius, "edge")
    for y, x in [(0, 0), (3000, 4002), (0, 4002), *random.integers(counts.shape, size=(300, 2))]:
        near = padded[y : y + 2 * radius + 1, x : x + 2 * radius + 1].astype(float)
        kept = 1.5 * near.var() / (near.var() + 16)
        wanted = near.mean() + kept * (counts[y, x] - near.mean())
        assert refined[y, x] == pytest.approx(wanted, abs=0.01)


def test_detail_sharpens_and_keeps_every_hue_and_the_brightness():
    soft = cv2.GaussianBlur(PHOTO, (0, 0), 1)
    before, crisp = soft.copy(), add_detail(soft)
    np.testing.assert_array_equal(soft, before)
    np.testing.assert_array_equal(hue(crisp), hue(soft))
    assert np.diff(crisp.astype(float), axis=1).std() > 1.2 * np.diff(soft * 1.0, axis=1).std()
    assert crisp.mean() == pytest.approx(soft.mean(), abs=1)


@given(sides, sides, st.integers(0, 255))
def test_detail_leaves_a_flat_picture_of_any_size_alone(height, width, level):
    flat = np.full((height, width, 4), level, np.uint8)[..., :3]
    np.testing.assert_array_equal(add_detail(flat), flat)


@pytest.mark.parametrize("preset", ["default", "fast"])
def test_hue_does_not_shift(denoiser, preset):
    colours = np.array([[[200, 60, 50], [60, 170, 80]], [[50, 70, 190], [190, 170, 60]]], np.uint8)
    chart = colours.repeat(48, 0).repeat(48, 1)
    noisy = add_noise(chart, 40, 0)
    before, after = (
        hue(picture.reshape(2, 48, 2, 48, 3)[:, 10:-10, :, 10:-10].mean(axis=(1, 3)))
        for picture in (noisy, enhance(noisy, preset, denoiser))
    )
    assert np.abs(after - before).max() < 2  # degrees


@pytest.mark.parametrize("truth", [PHOTO, PHOTO[..., 1]], ids=["colour", "grey"])
def test_the_default_beats_non_local_means_at_its_best(denoiser, truth):
    trial = Trial(truth, 70, denoiser, seed=0)
    ours, theirs = (trial.score(method, None) for method in ("default", "nl-means"))
    assert ours.ssim > theirs.ssim
    assert ours.psnr > theirs.psnr


def test_grey_stored_as_colour_is_cleaned_as_grey(denoiser):
    grey = add_noise(FACE[..., 1], 40, 0)
    as_colour = enhance(np.dstack([grey] * 3), denoiser=denoiser)
    np.testing.assert_array_equal(as_colour, np.dstack([enhance(grey, denoiser=denoiser)] * 3))


@pytest.mark.parametrize("shape", [(1, 1), (1, 37, 3), (2, 3, 1), (35, 1), (19, 33, 3)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("white", [0, 200])
def test_any_shape_and_depth_is_kept(denoiser, shape, dtype, white):
    picture = (white * noise(*shape)).astype(dtype)
    result = enhance(picture, denoiser=denoiser)
    assert (result.shape, result.dtype) == (shape, dtype)
    assert result.mean() == pytest.approx(picture.mean(), abs=0.2 * white + 1e-9)


def test_a_dim_16_bit_picture_is_cleaned_and_stays_dim(denoiser):
    truth = 900 * (FACE / 255) ** 2.2 + 50
    noisy = np.random.default_rng(0).poisson(truth / 20).astype(np.uint16) * 20
    result = enhance(noisy, denoiser=denoiser)
    assert (result - truth).std() < 0.55 * (noisy - truth).std()
    assert result.mean() == pytest.approx(truth.mean(), rel=0.03)


@pytest.mark.parametrize(
    "picture", [np.zeros((4, 4, 4), np.uint8), np.zeros((4, 4), int), np.full((4, 4), np.nan)]
)
def test_what_is_no_picture_is_refused(denoiser, picture):
    with pytest.raises(ModelError, match="picture"):
        enhance(picture, denoiser=denoiser)


def test_grain_is_measured_for_a_sensor_and_for_an_intensifier():
    flat = np.full((256, 256), 128, np.uint8)
    sensor = Grain.measure(add_noise(flat, 20, 0)[..., None].astype(np.float32))
    assert sensor.sigma == pytest.approx(20, rel=0.1)
    assert sensor.spot_px < 0.4
    field = Tube(seed=0).expose(flat, 1e-2)[..., None].astype(np.float32) - LEVELS.black
    tube = Grain.measure(field)
    assert tube.sigma == pytest.approx(field.std(), rel=0.25)
    assert tube.spot_px == pytest.approx(SPOT_PX, abs=0.2)


def test_clipping_is_undone_once_and_only_for_gaussian_noise():
    ramp = np.tile(np.linspace(0, 1, 128, dtype=np.float32)[:, None], (512, 1, 1))
    noisy = add_noise(255 * ramp, 70, 0) / np.float32(255)
    hazy = cv2.blur(noisy, (5, 511))[..., None]
    assert np.abs(hazy - ramp).mean() > 0.03
    for clean in (hazy, ramp):
        assert np.abs(unclipped(clean, noisy) - ramp).mean() < 0.012
    photons = (np.random.default_rng(0).poisson(ramp) / 8).astype(np.float32)
    np.testing.assert_array_equal(unclipped(ramp / 8, photons), ramp / 8)


@given(st.integers(1, 200), st.integers(1, 200))
def test_tiles_cover_the_picture(height, width):
    picture = noise(height, width, 1)
    steps = list(by_tiles(np.zeros_like(picture), 70, lambda at: iter([(1.0, picture[at])])))
    assert steps[-1][0] == 1
    np.testing.assert_allclose(steps[-1][1], picture, atol=1e-6)


@pytest.mark.parametrize("preset", ["default", "fast", "paper"])
def test_a_run_shows_itself_and_can_be_cancelled(denoiser, preset):
    cancel, shares, previews = Event(), [], []

    def progress(share):
        shares.append(share)
        if len(shares) == 3:
            cancel.set()

    picture = add_noise(FACE, 50, 0)
    with pytest.raises(CancelledError):
        enhance(
            picture, preset, denoiser, progress=progress, preview=previews.append, cancel=cancel
        )
    assert 0 < shares[0] < shares[1] < shares[2] == shares[-1] < 1
    assert (previews[0].shape, previews[0].dtype) == (picture.shape, picture.dtype)


def test_the_network_is_that_of_table_1():
    network = hourglass(Shape(), 32, 6, torch.Generator())
    layers = [m for m in network.modules() if isinstance(m, torch.nn.Conv2d)]
    kinds = [(m.out_channels, m.kernel_size[0], m.stride[0]) for m in layers]
    assert kinds.count((4, 1, 1)) == kinds.count((128, 3, 2)) == 5


def test_a_fit_depends_on_its_seed_alone():
    picture = noise(5, 9, 1)

    def after_two_steps(seed):
        torch.rand(1)
        return list(islice(fit.fit_paper(picture, Grain.measure(picture), seed), 2))[-1][1]

    np.testing.assert_array_equal(after_two_steps(1), after_two_steps(1))
    assert not np.array_equal(after_two_steps(1), after_two_steps(2))


@pytest.mark.usefixtures("small_network")
def test_the_paper_preset_cleans_a_picture_and_stops_by_itself():
    noisy, shares = add_noise(FACE, 60, 0), []
    result = enhance(noisy, "paper", progress=shares.append)
    assert psnr(FACE, result) > psnr(FACE, noisy) + 5
    assert len(shares) < fit.MOST_STEPS / 2
    assert shares[-1] == 1


@pytest.mark.usefixtures("small_network")
def test_the_paper_preset_stops_before_it_learns_an_intensifiers_grain():
    field, shares = Tube(seed=0).expose(np.full((64, 64), 160, np.uint8), 1e-2), []
    assert enhance(field, "paper", progress=shares.append).std() < 0.7 * field.std()
    assert len(shares) < fit.FEWEST_STEPS


@pytest.mark.usefixtures("small_network")
def test_every_method_is_scored_and_differs(denoiser, monkeypatch):
    monkeypatch.setattr(fit, "MOST_STEPS", 10)
    trial = Trial(FACE[:24, :24], 60, denoiser, seed=0)
    assert len({trial.score(method, None).psnr for method in METHODS}) == len(METHODS)


def test_lpips_grows_with_the_damage():
    random, backbone, inputs = torch.Generator().manual_seed(0), {}, 3
    for layer in (layer for stage in STAGES for layer in stage):
        backbone[f"features.{layer}.weight"] = torch.randn(8, inputs, 3, 3, generator=random) / 6
        backbone[f"features.{layer}.bias"], inputs = torch.zeros(8), 8
    pictures = [add_noise(FACE, sigma, 0) / np.float32(255) for sigma in (0, 10, 60)]
    same, near, far = Lpips(backbone, [torch.ones(1, 8, 1, 1)] * 5)(pictures[0], pictures)
    assert 0 == same < near < far


def test_only_the_default_works_without_torch(monkeypatch):
    script = """
import sys, numpy
sys.modules["torch"] = None
from icmos_app.models import open_denoiser
from icmos_models.still.enhancer import enhance
enhance(numpy.eye(20), denoiser=open_denoiser("live"))
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    monkeypatch.setitem(sys.modules, "torch", None)
    for name in set(presets.PRESETS) - {"default"}:
        with pytest.raises(ModelError, match="`train` extra"):
            enhance(FACE, name)
