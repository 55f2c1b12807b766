"""The paper's network, held to its tables and equations."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch

from icmos_models import followers
from icmos_models.denoiser import Denoiser
from icmos_models.model_file import ModelFile
from icmos_models.training import paper, sequences, trainer
from icmos_models.training.export import export
from icmos_models.training.footage import Footage
from icmos_models.training.noise import Sensor
from icmos_models.training.recipe import make_recipe


def test_the_layers_have_the_widths_of_tables_1_and_2():
    with torch.device("meta"):
        model = paper.PaperDkpnn()
    layers = [module for module in model.modules() if isinstance(module, torch.nn.Conv2d)]
    table_1 = [*np.repeat([64, 128, 256, 512, 512, 512, 256, 128], 3), 128, 128, 27 * 3 * 3]
    assert [layer.out_channels for layer in layers] == [*table_1, 64, 64, 27 * 3]
    assert sum(weight.numel() for weight in model.parameters()) == pytest.approx(25.6e6, rel=0.005)


def test_sampling_is_equations_10_and_11():
    rng = np.random.default_rng(0)
    image, offsets = rng.random((3, 6, 7)), rng.uniform(-2.5, 3, (5, 3, 6, 7))
    samples = paper.trilinear_sample(torch.tensor(image)[None], torch.tensor(offsets)[None])[0]
    last = np.array([6, 5, 2])
    for tap, y, x in np.ndindex(5, 6, 7):
        point = (offsets[tap, :, y, x] + (x, y, 0)).clip(0, last)
        low = np.minimum(point.astype(int), last - 1)
        corners = [low + step for step in product((0, 1), repeat=3)]
        expected = sum(np.prod(1 - abs(point - at)) * image[at[2], at[1], at[0]] for at in corners)
        assert samples[tap, y, x].item() == pytest.approx(expected, abs=1e-5)


def test_the_annealing_term_is_about_1_at_step_23000():
    assert paper.annealing(0) == 100
    assert paper.annealing(23_000) == pytest.approx(1, abs=0.01)
    truth = torch.full((1, 3, 2, 2), 0.5)
    groups = torch.stack([truth - 0.1, truth, truth + 0.1], dim=2)  # right only together
    early, late = (paper.grouped_loss(groups, truth, step).item() for step in (0, 200_000))
    assert early == pytest.approx(100 * (0.6 ** (1 / 2.2) - 0.4 ** (1 / 2.2)), rel=0.01)
    assert late < 1e-6


def test_the_preset_has_the_papers_schedule():
    recipe = make_recipe({"preset": "paper"})
    lesson = trainer.lesson_for(recipe, paper.PaperDkpnn((2,)), Footage([[]], []))
    (optimiser,) = lesson.optimisers()
    assert (recipe.steps, recipe.batch, recipe.crop) == (50_000, 16, 128)
    assert isinstance(optimiser, torch.optim.AdamW)
    assert (optimiser.defaults["lr"], optimiser.defaults["weight_decay"]) == (1e-4, 0.9)
    assert [lesson.share_of_rate(step) for step in (40_000, 40_001)] == [1, 0.1]


def test_the_data_has_three_severities_of_motion(monkeypatch):
    monkeypatch.setattr(sequences, "paper_sensor", lambda _: Sensor())
    footage = Footage([[np.full((20, 50, 3), level, np.uint8) for level in range(256)]], [])
    rng = np.random.default_rng(0)
    takes = [sequences.photograph_as_in_paper(footage, 32, rng) for _ in range(20)]
    levels = np.array([255 * take.fields[0, :, 0, 0] ** (1 / 2.2) for take in takes])
    assert set(np.abs(np.diff(levels)).max(axis=1).round()) == {1, 2, 3}
    assert all((take.truth == take.fields[0, 1]).all() for take in takes)


def test_it_exports_and_runs_in_tiles_as_it_does_in_torch(monkeypatch):
    torch.manual_seed(0)
    model = paper.PaperDkpnn((2,)).eval()
    model.offsets.bias.data.normal_()
    denoiser = Denoiser.of(ModelFile(export(model), Path("paper.onnx")))
    fields = np.random.default_rng(0).random((3, 48, 208), np.float32)
    with torch.no_grad():
        expected = model(torch.tensor(fields)[None]).mean(dim=2)[0]
    np.testing.assert_allclose(denoiser(fields), expected, atol=1e-4)
    monkeypatch.setattr(followers, "TILE", 32)
    denoiser.reset()
    np.testing.assert_allclose(denoiser(fields), expected, atol=5e-3)
