from itertools import repeat

import av
import cv2
import numpy as np
import pytest
import tifffile
import torch

from icmos_drivers.field import Colour
from icmos_drivers.simulated.scene import Scene
from icmos_models.training import checkpoint, sequences, trainer
from icmos_models.training.dkpnn import Dkpnn, State
from icmos_models.training.footage import load_footage
from icmos_models.training.loss import frame_loss
from icmos_models.training.noise import Sensor
from icmos_models.training.sampling import deformable_sample
from icmos_models.training.trainer import Recipe, train


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, scene = tmp_path_factory.mktemp("data"), Scene(400, 320)
    pictures = [np.dstack([scene.plane(c, i / 10) for c in Colour]) for i in range(12)]
    cv2.imwrite(str(folder / "still.png"), pictures[0])
    with av.open(folder / "clip.MP4", "w", format="mp4") as video:
        stream = video.add_stream("mpeg4", 10, width=400, height=320)
        for picture in pictures:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        video.mux(stream.encode())
    return folder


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
    def counting(_footage, fields, size, *_):
        return (np.full((*size, 3), index / 256, np.float32) for index in range(fields))

    monkeypatch.setattr(sequences, "film", counting)
    monkeypatch.setattr(sequences, "random_sensor", lambda _: Sensor())
    made = sequences.make_sequence(None, np.random.default_rng(0))
    assert (256 * made.fields[:2, :, 0, 0]).tolist() == [[0, 1, 2], [3, 4, 5]]
    assert (256 * made.truth[:2, :, 0, 0]).tolist() == [[1, 1, 1], [4, 4, 4]]


@pytest.mark.parametrize("seed", range(8))
def test_mirrored_crops_keep_their_flows_true(seed):
    still = torch.rand(1, 3, 96, 112)
    truth = torch.cat([still.roll((2, 5), (2, 3)), still])
    flows = torch.tensor([5.0, 2.0]).repeat(5).view(1, 10, 1, 1).expand(2, 10, 24, 28)
    crop = sequences._crop(
        sequences.Sequence(truth, flows.half(), truth), 64, np.random.default_rng(seed)
    )
    moved = deformable_sample(crop.truth[:1], crop.flows[1:, -2:])
    torch.testing.assert_close(
        moved[0, :, 8:-8, 8:-8], crop.truth[1, :, 8:-8, 8:-8], atol=1e-4, rtol=0
    )


def test_the_same_seed_gives_the_same_batches(data):
    streams = [sequences.batches(load_footage(data), 3, 32, 2, (7,)) for _ in range(2)]
    for _ in range(25):
        first, second = (next(stream).chunk for stream in streams)
        assert all(map(torch.equal, first, second))


def test_a_short_run_fits_one_batch_and_saves_what_it_learnt(data, tmp_path, monkeypatch):
    batch = next(sequences.batches(load_footage(data), 4, 32, 4, (9,)))
    monkeypatch.setattr(trainer, "batches", lambda *_: repeat(batch))
    train(None, tmp_path / "w", Recipe(80), None, lambda *_: None)
    fields, flows, truth = (part[0] for part in batch.chunk)
    before, after = (
        frame_loss(model.eval()(fields, flows, torch.ones(1), State.blank(fields)).frame, truth)
        for model in (Dkpnn(), checkpoint.load(tmp_path / "w")[0])
    )
    assert after.mean() < 0.7 * before.mean()


def test_the_commands_train_resume_export_and_run_a_model(icmos, data, tmp_path, stack_file):
    icmos("model", "train", data, "w.safetensors", "--steps", 2)
    assert "--resume" in icmos.refuses("model", "train", data, "w.safetensors")
    icmos("model", "train", data, "w.safetensors", "--steps", 3, "--resume")
    assert checkpoint.load(tmp_path / "w.safetensors")[1] == 3
    icmos("model", "export", "w.safetensors", "mine.onnx")
    icmos("denoise", stack_file, "out.tif", "--model", "mine.onnx")
    assert tifffile.imread(tmp_path / "out.tif").shape == (4, 157, 203, 3)


def test_the_commands_refuse_bad_input(icmos, stack_file):
    assert "no videos" in icmos.refuses("model", "train", "nowhere", "w.safetensors")
    assert "not a checkpoint" in icmos.refuses("model", "export", stack_file, "m.onnx")
