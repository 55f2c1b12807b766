"""torch, plain ONNX Runtime and the fused kernels must compute the same thing."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
import torch

from icmos_models import layout
from icmos_models.denoiser import Denoiser
from icmos_models.followers import Forward
from icmos_models.fused.engine import FusedEngine
from icmos_models.fused.rows import sample_row, stretch_row
from icmos_models.graph_engine import GraphEngine
from icmos_models.model_file import ModelFile
from icmos_models.priors import Priors
from icmos_models.training import checkpoint
from icmos_models.training.dkpnn import Dkpnn, State
from icmos_models.training.export import DEFORMABLE_SAMPLE, export
from icmos_models.training.sampling import deformable_sample
from icmos_resources import WEIGHTS

FORMAT_1 = Path(__file__).parents[1] / "data/model-format-1"


class TorchEngine:
    device = "torch"

    def __init__(self, model):
        self.model = model.eval()

    def reset(self, height, width):
        self.state = State.blank(torch.zeros(1, 3, height, width))

    @torch.no_grad()
    def step(self, fields, priors):
        inputs = (fields[None], priors.flows[None], [priors.gain])
        frame, self.state = self.model(*map(torch.tensor, inputs), self.state)
        return frame[0].numpy()


def engines(model, path):
    return (
        TorchEngine(model),
        GraphEngine(ModelFile.read(path), cuda=False),
        FusedEngine(ModelFile.read(path)),
    )


@pytest.fixture(scope="module")
def random_engines(tmp_path_factory):
    """Large random heads, so that every predicted channel matters to the result."""
    torch.manual_seed(0)
    model = Dkpnn()
    for weight in (*model.heads.parameters(), *model.bands.parameters()):
        weight.data += 0.04 * torch.randn_like(weight)
    path = tmp_path_factory.mktemp("model") / "random.onnx"
    path.write_bytes(export(model, eight_bit=False))
    return engines(model, path)


@pytest.fixture(scope="module")
def shipped_engines():
    return engines(checkpoint.load(WEIGHTS / "live.safetensors").model, WEIGHTS / "live.onnx")


def op_in_onnx_runtime(source, offsets):
    model = onnx.parser.parse_model(
        """<ir_version: 9, opset_import: ["": 18, "icmos": 1]>
        op (float[1, c, h, w] source, float[1, 2, y, x] offsets) => (float[1, c, h, w] samples) {
            samples = icmos.DeformableSample(source, offsets)
        }"""
        + DEFORMABLE_SAMPLE
    )
    session = ort.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    return session.run(None, {"source": source[None], "offsets": offsets[None]})[0][0]


def op_fused(source, offsets):
    channels, height, width = source.shape
    rows, dense = np.empty((height, channels, width), np.float32), np.empty((2, width), np.float32)
    for y in range(height):
        stretch_row(offsets, y, dense)
        sample_row(source, y, dense, 1.0, rows[y])
    return rows.transpose(1, 0, 2)


def op_in_torch(source, offsets):
    return deformable_sample(torch.tensor(source[None]), torch.tensor(offsets[None]))[0].numpy()


@pytest.mark.parametrize("op", [op_in_torch, op_in_onnx_runtime, op_fused])
@pytest.mark.parametrize(
    ("dx", "dy", "expected"),
    [
        (0.5, 0, [[5, 15, 20], [35, 45, 50]]),
        (0, -0.25, [[0, 10, 20], [22.5, 32.5, 42.5]]),
        (-99, 99, [[30, 30, 30], [30, 30, 30]]),
    ],
)
def test_the_op_interpolates_and_repeats_the_border(op, dx, dy, expected):
    source = np.array([[[0, 10, 20], [30, 40, 50]]], np.float32)
    offsets = np.stack([np.full((2, 3), shift, np.float32) for shift in (dx, dy)])
    np.testing.assert_allclose(op(source, offsets)[0], expected, atol=1e-4)


@pytest.mark.parametrize("scale", [1, 2, 4])
@pytest.mark.parametrize("cells", [(2, 2), (7, 13), (19, 5)])
def test_the_three_forms_of_the_op_agree(scale, cells):
    rng = np.random.default_rng(0)
    source = rng.random((3, cells[0] * scale, cells[1] * scale), np.float32)
    offsets = 6 * rng.standard_normal((2, *cells), np.float32)
    for op in (op_in_onnx_runtime, op_fused):
        np.testing.assert_allclose(op(source, offsets), op_in_torch(source, offsets), atol=2e-5)


@pytest.mark.parametrize("shift", [(0, 0), (-0.9, 0.9), (7.5, -3), (-70, 20), (1, 1)])
def test_the_fused_ops_short_cut_for_smooth_offsets_changes_nothing(shift):
    rng = np.random.default_rng(0)
    source = rng.random((3, 24, 200), np.float32)
    offsets = np.float32(shift)[:, None, None] + 0.25 * rng.standard_normal((2, 6, 50), np.float32)
    np.testing.assert_allclose(op_fused(source, offsets), op_in_torch(source, offsets), atol=5e-5)


def test_the_fused_op_stays_inside_its_source_when_offsets_are_not_numbers():
    source = np.ones((1, 4, 4), np.float32)
    for bad in (np.nan, np.inf, -np.inf, 1e30):
        assert (op_fused(source, np.full((2, 4, 4), bad, np.float32)) == 1).all()


def test_the_op_passes_a_gradient_check():
    torch.manual_seed(0)
    source = torch.rand(2, 2, 8, 12, dtype=torch.float64, requires_grad=True)
    offsets = (2 * torch.randn(2, 2, 2, 3, dtype=torch.float64)).requires_grad_()
    assert torch.autograd.gradcheck(deformable_sample, (source, offsets))


@pytest.mark.parametrize("size", [(16, 16), (48, 112), (528, 32)])
def test_whole_steps_agree_when_flows_point_past_the_borders(random_engines, size):
    rng = np.random.default_rng(0)
    for engine in random_engines:
        engine.reset(*size)
    for gain in (1.0, 2.5, 1.2):
        fields = rng.random((3, *size), np.float32) - 0.1
        shape = (layout.FLOW_CHANNELS, size[0] // layout.CELL, size[1] // layout.CELL)
        priors = Priors(8 * rng.standard_normal(shape, np.float32), gain)
        reference, *others = (engine.step(fields, priors) for engine in random_engines)
        for frame in others:
            np.testing.assert_allclose(frame, reference, atol=3e-4)


@pytest.mark.parametrize("size", [(1, 1), (5, 200), (37, 53), (131, 77)])
def test_the_shipped_8_bit_file_stays_close_to_its_checkpoint_at_odd_sizes(shipped_engines, size):
    denoisers = [Denoiser(Forward(engine)) for engine in shipped_engines]
    rng = np.random.default_rng(0)
    for _ in range(3):
        fields = 0.4 + 0.05 * rng.standard_normal((3, *size), np.float32)
        reference, graph, fused = (denoiser(fields) for denoiser in denoisers)
        assert reference.shape == fields.shape
        assert np.abs(graph - reference).mean() < 0.003
        assert np.abs(fused - graph).mean() < 0.001


def test_format_1_files_and_checkpoints_still_compute_what_they_did():
    as_stored = ort.InferenceSession(FORMAT_1 / "live.onnx", providers=["CPUExecutionProvider"])
    today = engines(checkpoint.load(FORMAT_1 / "live.safetensors").model, FORMAT_1 / "live.onnx")
    for engine in today:
        engine.reset(32, 48)
    rng = np.random.default_rng(0)
    frame, memory = (part.numpy() for part in today[0].state)
    for _ in range(3):
        fields, flows = rng.random((3, 32, 48), np.float32), rng.random((10, 8, 12), np.float32)
        feed = {"fields": fields[None], "flows": flows[None], "gain": np.ones(1, np.float32)}
        frame, memory = as_stored.run(None, feed | {"frame": frame, "memory": memory})
        for engine in today:
            np.testing.assert_allclose(engine.step(fields, Priors(flows, 1)), frame[0], atol=3e-4)


@pytest.mark.parametrize("name", ["live", "quality"])
def test_a_shipped_file_names_the_op_and_no_folder(name):
    model = onnx.load(WEIGHTS / f"{name}.onnx")
    assert model.ByteSize() < 10**7
    assert ("icmos", "DeformableSample") in {(n.domain, n.op_type) for n in model.graph.node}
    assert {node.domain for node in model.functions[0].node} == {""}
    assert {"icmos_format", "size_multiple", "look_ahead"} <= {p.key for p in model.metadata_props}
    assert b"dkpnn.py" not in model.SerializeToString()
