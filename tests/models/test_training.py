import subprocess
import sys
import time
from functools import partial
from itertools import islice, repeat
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from icmos_app.cli.model_making import _starting_point
from icmos_drivers.toml_file import read_toml
from icmos_models.errors import ModelError
from icmos_models.model_file import ModelFile
from icmos_models.training import batches, checkpoint, sequences, trainer
from icmos_models.training.checkpoint import Checkpoint
from icmos_models.training.footage import load_footage
from icmos_models.training.lessons import QualityLesson
from icmos_models.training.loss import frame_loss
from icmos_models.training.muon import Muon
from icmos_models.training.noise import Sensor
from icmos_models.training.recipe import PRESETS, Recipe, make_recipe
from icmos_models.training.sampling import deformable_sample
from icmos_resources import WEIGHTS

SMALL = {"batch": 2, "crop": 32, "widths": (8, 8, 8)}


@pytest.mark.parametrize(
    ("sensor", "variance"),
    [
        (Sensor(read=0.03, shot=4e-3), 0.03**2 + 4e-3 * 0.4),
        (Sensor(electrons=2), 2 * 0.4 / 2),  # an exponential gain doubles the shot variance
        (Sensor(electrons=2, spot_px=1.5), 2 * 0.4 / 2 / (4 * np.pi * 1.5**2)),
    ],
)
def test_noise_keeps_the_mean_and_has_the_variance_of_its_law(sensor, variance):
    field = sensor.expose(np.full((600, 600), 0.4, np.float32), np.random.default_rng(0))
    assert field.mean() == pytest.approx(0.4, rel=0.01)
    assert field.var() == pytest.approx(variance, rel=0.04)


def test_fringes_come_from_neighbouring_pictures_and_the_truth_is_greens(monkeypatch):
    def counting(_footage, moments, size, *_):
        return (np.full((*size, 3), moment / 256, np.float32) for moment in moments)

    monkeypatch.setattr(sequences, "film", counting)
    monkeypatch.setattr(sequences, "random_sensor", lambda *_, sharp: Sensor())
    made = sequences.photograph(None, False, np.random.default_rng(0))
    assert (256 * made.fields[:2, :, 0, 0]).tolist() == [[0, 1, 2], [3, 4, 5]]
    assert (256 * made.truth[:2, :, 0, 0]).tolist() == [[1, 1, 1], [4, 4, 4]]


@pytest.mark.parametrize("seed", range(12))
def test_mirrored_crops_keep_their_flows_true(seed):
    still = torch.rand(1, 3, 96, 112)
    truth = torch.cat([still.roll((2, 5), (2, 3)), still])
    flows = torch.tensor([5.0, 2.0]).repeat(5).view(1, 10, 1, 1).expand(2, 10, 24, 28)
    whole = sequences.Sequence(truth, truth, flows.half(), flows[:, :1])
    crop = batches.crop(whole, 64, np.random.default_rng(seed))
    moved = deformable_sample(crop.truth[:1], crop.flows[1:, -2:])
    torch.testing.assert_close(
        moved[0, :, 8:-8, 8:-8], crop.truth[1, :, 8:-8, 8:-8], atol=1e-4, rtol=0
    )


def test_pale_colour_costs_more_than_a_like_error_in_brightness():
    truth = torch.tensor([0.6, 0.3, 0.1]).view(1, 3, 1, 1).expand(1, 3, 16, 16)
    fading = 0.2 * (truth.mean() - truth)
    pale, bright = ((truth + error) ** 2.2 for error in (fading, fading.abs()))
    assert frame_loss(pale, truth**2.2) > 1.1 * frame_loss(bright, truth**2.2)


def test_faded_bars_cost_more_than_noise_of_the_same_strength():
    torch.manual_seed(0)
    bars = 0.2 * torch.tensor([1.0, -1.0]).repeat(1, 3, 32, 16)
    faded, noisy = 0.5 + 0.7 * bars, 0.5 + bars + 0.06 * torch.randn_like(bars)
    truth = (0.5 + bars) ** 2.2
    assert frame_loss(faded**2.2, truth) > 1.2 * frame_loss(noisy**2.2, truth)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_the_same_seed_gives_the_same_batches_and_each_worker_its_own(data):
    recipe = make_recipe({"preset": "paper-narrow"})
    lesson = trainer.lesson_for(recipe, trainer.new_network(recipe), load_footage(data))
    source = batches.Batches(lesson.sources((7,))[0].make, 3, 32, 1, 1, (7,))
    first, again = (list(islice(source.stream(workers=2), 4)) for _ in range(2))
    assert [batch.lane for batch in first] == [0, 1, 0, 1]
    assert all(
        torch.equal(a.chunk.fields, b.chunk.fields) for a, b in zip(first, again, strict=True)
    )
    assert not torch.equal(first[0].chunk.fields, first[1].chunk.fields)


@pytest.mark.parametrize("preset", ["live", "quality"])
def test_a_short_run_fits_one_batch_and_saves_what_it_learnt(data, tmp_path, monkeypatch, preset):
    recipe = make_recipe(SMALL, {"preset": preset, "steps": 80, "rate": 5e-3, "batch": 4})
    model, footage = trainer.new_network(recipe), load_footage(data)

    def lesson_of(model):
        if preset == "live":
            return trainer.lesson_for(recipe, model, footage)
        step, photographer = (
            ModelFile.read(WEIGHTS / "live.onnx"),
            partial(sequences.photograph, footage),
        )
        return QualityLesson(recipe, model.polisher, step, photographer)

    lesson = lesson_of(model)
    source = lesson.sources((9,))[0]
    batch = next(iter(batches.Batches(source.make, 4, 32, source.cycles, 1, (9,))))
    monkeypatch.setattr(batches.Batches, "stream", lambda *_: repeat(batch))
    before, _ = lesson(batch, 0)
    trainer.train(lesson, Checkpoint(model, 0, {}), tmp_path / "w", lambda *_: None, new=True)
    after, _ = lesson_of(checkpoint.load(tmp_path / "w").model)(batch, 0)
    assert after < 0.9 * before


def test_muon_steps_as_torchs_own_does():
    torch.manual_seed(0)
    start, gradients = torch.randn(24, 40), torch.randn(3, 24, 40)
    ours, theirs = (start.clone().requires_grad_() for _ in range(2))
    optimisers = {
        ours: Muon([ours], 0.1, 0.03),
        theirs: torch.optim.Muon([theirs], 0.1, 0.03, adjust_lr_fn="match_rms_adamw"),
    }
    for gradient in gradients:
        for matrix, optimiser in optimisers.items():
            matrix.grad = gradient.clone()
            optimiser.step()
    assert (ours - theirs).norm() < 0.05 * (theirs - start).norm()


def test_a_checkpoint_of_format_2_still_trains(icmos, data, tmp_path, small_recipe):
    stored = Path(__file__).parents[1] / "data/model-format-2/live.safetensors"
    icmos("model", "train", data, "w", "--from", stored, "--steps", 2, "--recipe", small_recipe)
    before, after = (checkpoint.load(path).model.heads.blend for path in (stored, tmp_path / "w"))
    assert 0 < (after.weight - before.weight).abs().max() < 0.01


def test_a_resumed_quality_run_can_take_newer_live_weights():
    stored = Path(__file__).parents[1] / "data/model-format-2/live.safetensors"
    last = checkpoint.load(WEIGHTS / "quality.safetensors")
    polisher = last.model.polisher
    start, new = _starting_point(make_recipe(last.recipe), str(stored), last)
    assert (start.model.step.widths, start.model.polisher, new) == ((32, 48, 96), polisher, False)


def test_a_recipe_file_overrules_its_preset_and_options_overrule_both(tmp_path):
    text = (
        '\ufeffPreset = "Paper"\r\nSTEPS = 7\r\nseed = 1\r\n[Tube]\r\nelectrons = 2\r\nspot_px = 1'
    )
    (tmp_path / "r.toml").write_text(text, "utf-8", newline="")
    recipe = make_recipe(read_toml(tmp_path / "r.toml", "recipe"), {"seed": 5, "steps": None})
    assert (recipe.family, recipe.batch, recipe.steps, recipe.seed) == ("paper", 16, 7, 5)
    assert recipe.tube.sensor() == Sensor(electrons=2, spot_px=1)
    assert make_recipe(recipe.model_dump()) == recipe


VALUES = st.recursive(
    st.integers() | st.floats() | st.text() | st.sampled_from(list(PRESETS)),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=4,
)


@given(
    st.dictionaries(st.sampled_from(["preset", "other", *Recipe.model_fields]), VALUES, max_size=2)
)
def test_any_settings_give_a_usable_recipe_or_a_message(settings):
    try:
        recipe = make_recipe(settings)
    except ModelError:
        return
    assert recipe.steps > 0
    assert recipe.crop % 16 == 0


@pytest.fixture
def small_recipe(tmp_path):
    (tmp_path / "small.toml").write_text("batch = 1\ncrop = 32\nwidths = [8, 8, 8]")
    return "small.toml"


def test_the_commands_train_resume_export_and_run_a_model(
    icmos, data, tmp_path, stack_file, small_recipe
):
    icmos("model", "train", data, "w.safetensors", "--steps", 2, "--recipe", small_recipe)
    assert "--resume" in icmos.refuses("model", "train", data, "w.safetensors")
    icmos("model", "train", data, "w.safetensors", "--steps", 3, "--resume")
    resumed = checkpoint.load(tmp_path / "w.safetensors")
    assert (resumed.step, resumed.recipe["crop"]) == (3, 32)
    curves = EventAccumulator(str(tmp_path / "w-curves")).Reload()
    assert [point.step for point in curves.Scalars("loss")] == [1, 2, 3]
    assert curves.Images("fields, frame and truth")[-1].height == 3 * 32
    icmos("model", "export", "w.safetensors", "mine.onnx")
    icmos("denoise", stack_file, "out.tif", "--model", "mine.onnx")
    assert tifffile.imread(tmp_path / "out.tif").shape == (4, 157, 203, 3)


@pytest.fixture
def tiny_paper(data, tmp_path):
    (tmp_path / "tiny.toml").write_text(
        'preset = "paper-narrow"\nbatch = 1\ncrop = 32\nwidths = [2]'
    )
    return ["model", "train", str(data), "w.safetensors", "--recipe", "tiny.toml"]


def test_a_killed_run_resumes_from_its_last_checkpoint(icmos, tmp_path, tiny_paper):
    with icmos.start(*tiny_paper, "--steps", 10**6) as process:
        while not (tmp_path / "w.safetensors").exists():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.05)
        process.kill()
    saved = checkpoint.load(tmp_path / "w.safetensors").step
    said = icmos(*tiny_paper, "--resume", "--steps", saved + 2).stderr
    assert said.startswith(f"step {saved + 2} of")


def test_two_processes_under_torchrun_learn_one_network_from_both_their_data(
    icmos, tmp_path, tiny_paper
):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    command += [
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
    ]
    command += ["-m", "icmos_app", *tiny_paper, "--steps", "3"]
    together = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert together.returncode == 0, together.stderr
    assert together.stderr.count("step 3 of 3") == 1
    shared = checkpoint.load(tmp_path / "w.safetensors")
    icmos(*tiny_paper, "--steps", 3, "--force")
    alone = checkpoint.load(tmp_path / "w.safetensors")
    assert shared.step == 3
    assert 0 < (shared.model.weights.weight - alone.model.weights.weight).abs().max() < 0.01


def test_the_commands_refuse_bad_input(icmos, stack_file, tmp_path):
    (tmp_path / "r.toml").write_text("crop = 50")
    assert "no videos" in icmos.refuses("model", "train", "nowhere", "w.safetensors")
    assert "crop" in icmos.refuses("model", "train", ".", "w.safetensors", "--recipe", "r.toml")
    assert "not a checkpoint" in icmos.refuses("model", "export", stack_file, "m.onnx")
