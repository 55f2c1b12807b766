"""Measuring a lab's tube, adapting to it, and comparing models."""

import csv
import tomllib

import cv2
import numpy as np
import pytest
import tifffile

from icmos_models.errors import ModelError
from icmos_models.evaluation.scores import score
from icmos_models.training import adapt, checkpoint
from icmos_models.training.noise import Sensor
from icmos_models.training.recipe import make_recipe
from icmos_models.training.tube_fit import fit_tube
from icmos_resources import WEIGHTS

RAMP = np.tile(np.linspace(0, 0.6, 256, dtype=np.float32), (256, 1))


def record(sensor, scene, count):
    rng = np.random.default_rng(0)
    return np.stack([sensor.expose(scene, rng) for _ in range(count)], dtype=np.float32)


@pytest.mark.parametrize(("electrons", "spot_px"), [(0.5, 1.5), (20, 0.5), (3, 2.5)])
def test_the_fit_finds_a_known_tube_under_a_flickering_light(electrons, spot_px):
    tube = Sensor(read=0.004, electrons=electrons, spot_px=spot_px, flashes=4e-5)
    still = record(tube, RAMP, 10) * np.linspace(0.9, 1.1, 10, dtype=np.float32)[:, None, None]
    fitted = fit_tube(still, record(tube, 0 * RAMP, 30))
    assert (fitted.electrons, fitted.spot_px, fitted.read) == pytest.approx(
        (electrons, spot_px, 0.004), rel=0.2
    )
    assert fitted.flashes == pytest.approx(4e-5, rel=0.4)


def test_fit_noise_prints_a_recipes_table_and_draws_a_plot(icmos, tmp_path):
    tube = Sensor(read=0.004, electrons=5, spot_px=1.0)
    for name, scene in (("still.tif", RAMP), ("dark.tif", 0 * RAMP)):
        counts = (900 + 4000 * record(tube, scene, 18)).astype(np.uint16)
        tifffile.imwrite(tmp_path / name, counts, photometric="minisblack")
    printed = icmos("model", "fit-noise", "still.tif", "--dark", "dark.tif", "--plot", "fit.png")
    fitted = make_recipe(tomllib.loads(printed.stdout)).tube
    assert (fitted.electrons, fitted.spot_px) == pytest.approx((5, 1), rel=0.12)
    assert cv2.imread(tmp_path / "fit.png").std() > 10
    assert "more light" in icmos.refuses(
        "model", "fit-noise", "dark.tif", "--dark", "still.tif", "--white", 5000
    )


def still_of(scene):
    cycles = scene + 0.01 * np.random.default_rng(0).standard_normal((24, 3, 256, 256), np.float32)
    return adapt.Still.of(cycles, "the recording")


def test_made_motion_has_fringes_but_green_matches_its_truth():
    scene = np.random.default_rng(1).random((3, 256, 256), np.float32)
    rng = np.random.default_rng(0)
    errors = [
        take.fields - take.truth
        for take in (adapt.shuffle((still_of(scene),), False, rng) for _ in range(4))
    ]
    red, green, _ = np.concatenate(errors).std(axis=(0, 2, 3))
    assert green == pytest.approx(0.01, rel=0.25)
    assert red > 0.1


def test_a_recording_that_moves_is_refused():
    drifting = np.stack([np.roll(RAMP, 3 * step, axis=1) for step in range(24)])[:, None]
    with pytest.raises(ModelError, match="moves in the recording"):
        still_of(drifting)


def test_adapting_gives_no_model_when_it_made_things_worse(monkeypatch):
    monkeypatch.setattr(adapt, "RATE", 0.1)
    start = checkpoint.load(WEIGHTS / "live.safetensors")
    outcome = adapt.adapt([still_of(RAMP)], start, 2, lambda *_: None)
    assert outcome.after_db < outcome.before_db
    assert outcome.model is None


def test_scores_of_a_known_error():
    truth = np.tile(np.float32([0.7, 0.5, 0.3])[:, None, None], (1, 16, 16))
    pale = 0.5 + 0.5 * (truth - 0.5)
    scores = score([pale**2.2, (pale + 0.02) ** 2.2], [truth**2.2] * 2)
    assert (scores.colour_kept, scores.flicker) == pytest.approx((0.5, 0.02 * 255), rel=1e-3)
    assert scores.psnr == pytest.approx(21.63, abs=0.01)


def test_evaluate_ranks_the_models_above_the_baselines(icmos, data, tmp_path):
    printed = icmos("model", "evaluate", data, "--output", "scores").stdout
    with (tmp_path / "scores/table.csv").open(encoding="utf-8-sig") as file:
        psnr = {(row["level"], row["method"]): float(row["psnr"]) for row in csv.DictReader(file)}
    for level in ("paper-high", "tube-dark"):
        ranked = [psnr[level, method] for method in ("noisy", "NLM", "live", "quality")]
        assert ranked == sorted(ranked)
    assert "NLM+Farneback" in printed
    with (tmp_path / "scores/truth.csv").open(encoding="utf-8-sig") as file:
        lamps = {row["method"]: float(row["steady lamps right"]) for row in csv.DictReader(file)}
    assert min(lamps["live"], lamps["quality"]) >= 0.95
    assert "grating contrast" in printed
    assert cv2.imread(tmp_path / "scores/001-clip.png").std() > 10
    assert "--force" in icmos.refuses("model", "evaluate", data, "--output", "scores")
    assert "not an ONNX model" in icmos.refuses(
        "model", "evaluate", data, "--model", data / "still.png"
    )
    assert "no videos" in icmos.refuses("model", "evaluate", "scores")
