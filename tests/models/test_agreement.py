"""torch, plain ONNX Runtime and the fused kernels must compute the same thing."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
import torch

from icmos_models import layout
from icmos_models.denoiser import Denoiser
from icmos_models.float_graph import without_quantising
from icmos_models.followers import Forward
from icmos_models.fused.engine import FusedEngine
from icmos_models.fused.rows import halved, sample_row, stretch_row
from icmos_models.graph_engine import GraphEngine
from icmos_models.model_file import STEP, ModelFile
from icmos_models.priors import Priors
from icmos_models.runtime import open_session
from icmos_models.training import checkpoint
from icmos_models.training.dkpnn import Dkpnn, State
from icmos_models.training.export import DEFORMABLE_SAMPLE, export
from icmos_models.training.sampling import deformable_sample, enlarge, sharp_sample, stretch
from icmos_resources import WEIGHTS

STORED = Path(__file__).parents[1] / "data"


class TorchEngine:
    device = "torch"

    def __init__(self, model):
        self.model = model.eval()

    def reset(self, height, width):
        self.state = None

    @torch.no_grad()
    def step(self, fields, priors, may_bin=False):
        given = priors.binned if may_bin else fields
        inputs = [torch.tensor(part) for part in (given[None], priors.planes[None], [priors.gain])]
        state = self.state or State.blank(*inputs[:2])
        frame, self.state, _ = self.model(*inputs, state, may_bin)
        return frame[0].numpy()


def random_priors(fields, rng, reach, gain=1.0):
    cells = [side // (2 * layout.CELL) for side in fields.shape[1:]]
    planes = rng.random((layout.PRIOR_CHANNELS, *cells), np.float32)
    planes[: layout.FLOW_CHANNELS] = reach * rng.standard_normal((layout.FLOW_CHANNELS, *cells))
    return Priors(halved(fields), planes, gain)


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
    for name, weight in model.named_parameters():
        if "heads" in name:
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


@pytest.mark.parametrize("scale", [1, 2, 4, 8])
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


@pytest.mark.parametrize("size", [(32, 32), (96, 160), (544, 32)])
def test_whole_steps_agree_when_flows_point_past_the_borders(random_engines, size):
    rng = np.random.default_rng(0)
    for engine in random_engines:
        engine.reset(*size)
    for gain in (1.0, 2.5, 1.2):
        fields = rng.random((3, *size), np.float32) - 0.1
        priors = random_priors(fields, rng, 4, gain)
        reference, *others = (engine.step(fields, priors) for engine in random_engines)
        for frame in others:
            np.testing.assert_allclose(frame, reference, atol=3e-4)


def test_binned_steps_agree(random_engines):
    rng, (in_torch, _, fused) = np.random.default_rng(0), random_engines
    for engine in (in_torch, fused):
        engine.reset(96, 160)
    for gain in (1.0, 2.5, 1.2):
        fields = rng.random((3, 96, 160), np.float32) - 0.1
        priors = random_priors(fields, rng, 4, gain)
        for engine in (in_torch, fused):
            engine.step(fields, priors, may_bin=True)
        for part, reference in zip(fused.state(), in_torch.state, strict=True):
            np.testing.assert_allclose(part, reference[0], atol=3e-4)


def test_enlarging_is_undone_by_binning():
    planes = torch.rand(1, 3, 9, 14)
    np.testing.assert_allclose(halved(enlarge(planes)[0].numpy()), planes[0], atol=1e-6)


def test_sharp_sampling_keeps_bars_that_plain_sampling_wears_away():
    bars, half_a_pixel = torch.cos(torch.arange(96.0) * np.pi / 4).expand(1, 1, 8, -1), 0.5
    offsets, plain, sharp = torch.full((1, 2, 8, 96), half_a_pixel), bars, bars
    for _ in range(16):
        plain, sharp = deformable_sample(plain, offsets), sharp_sample(sharp, offsets)
    assert plain[..., 24:64].max() < 0.3
    assert 0.8 < sharp[..., 24:64].max() <= 1


@pytest.mark.parametrize("size", [(1, 1), (5, 200), (37, 53), (131, 77)])
def test_the_shipped_8_bit_file_stays_close_to_its_checkpoint_at_odd_sizes(shipped_engines, size):
    denoisers = [Denoiser(Forward(engine, may_bin=False)) for engine in shipped_engines]
    rng = np.random.default_rng(0)
    for _ in range(3):
        fields = 0.4 + 0.05 * rng.standard_normal((3, *size), np.float32)
        reference, graph, fused = (denoiser(fields) for denoiser in denoisers)
        assert reference.shape == fields.shape
        assert np.abs(graph - reference).mean() < 0.003
        assert np.abs(fused - graph).mean() < 0.001


@pytest.mark.parametrize("path", [WEIGHTS / "live.onnx", STORED / "model-format-2/live.onnx"])
def test_the_float_graph_for_cuda_stays_close_to_the_8_bit_one(path):
    graph = ModelFile.read(path).part(STEP)
    floats = without_quantising(graph)
    assert not any("uantize" in node.op_type for node in onnx.load_from_string(floats).graph.node)
    rng = np.random.default_rng(0)
    fields = 0.4 + 0.05 * rng.standard_normal((3, 64, 96), np.float32)
    inputs = (fields[None], random_priors(fields, rng, 0.2).planes[None], np.ones(1, np.float32))
    state = (0.4 + 0 * inputs[0], np.full((1, layout.MEMORY_CHANNELS, 16, 24), 0.2, np.float32))
    feed = dict(zip(STEP[0], inputs + state, strict=True))
    rounded, exact = (open_session(g).run(["frame"], feed)[0] for g in (graph, floats))
    assert np.abs(rounded - exact).mean() < 0.003


def steps_of_stored_file(folder, history, outputs):
    """Yields fields, priors, and the frame that the file gives when it is run just as it is."""
    as_stored = ort.InferenceSession(folder / "live.onnx", providers=["CPUExecutionProvider"])
    rng = np.random.default_rng(0)
    state = {history: np.zeros((1, 3, 32, 64), "f4"), "memory": np.zeros((1, 6, 8, 16), "f4")}
    for _ in range(3):
        fields = 0.3 + 0.2 * rng.random((3, 32, 64), np.float32)
        priors = random_priors(fields, rng, 0.5)
        to_red, to_blue, to_past, steady = torch.tensor(2 * priors.planes[None, :8]).split(2, 1)
        flows = stretch(torch.cat([to_red, steady, to_blue, -steady, to_past], 1), 8, 16).numpy()
        feed = {"fields": fields[None], "flows": flows, "gain": np.ones(1, np.float32)}
        frame, state[history], state["memory"] = as_stored.run(outputs, feed | state)
        yield fields, priors, frame[0]


def stored_engines(folder):
    today = (
        TorchEngine(checkpoint.load(folder / "live.safetensors").model),
        GraphEngine(ModelFile.read(folder / "live.onnx"), cuda=False),
    )
    for engine in today:
        engine.reset(32, 64)
    return today


def test_format_1_files_and_checkpoints_still_compute_what_they_did():
    folder, outputs = STORED / "model-format-1", ["next_frame", "next_frame", "next_memory"]
    today = stored_engines(folder)
    for fields, priors, frame in steps_of_stored_file(folder, "frame", outputs):
        for engine in today:
            np.testing.assert_allclose(engine.step(fields, priors), frame, atol=3e-4)


def test_format_2_files_and_checkpoints_still_compute_what_they_did():
    folder, outputs = STORED / "model-format-2", ["frame", "next_history", "next_memory"]
    in_floats, in_8_bits = stored_engines(folder)
    for fields, priors, frame in steps_of_stored_file(folder, "history", outputs):
        np.testing.assert_allclose(in_8_bits.step(fields, priors), frame, atol=3e-4)
        assert np.abs(in_floats.step(fields, priors) - frame).mean() < 0.003


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_model_still_denoises(version):
    denoiser = Denoiser.open(STORED / f"model-format-{version}/live.onnx")
    noise = 0.05 * np.random.default_rng(0).standard_normal((4, 3, 50, 70), np.float32)
    *_, frame = denoiser.run(0.4 + noise)
    assert np.abs(frame - 0.4).mean() < 0.01


@pytest.mark.parametrize("name", ["live", "quality"])
def test_a_shipped_file_names_the_op_and_no_folder(name):
    model = onnx.load(WEIGHTS / f"{name}.onnx")
    assert model.ByteSize() < 10**7
    assert ("icmos", "DeformableSample") in {(n.domain, n.op_type) for n in model.graph.node}
    assert {node.domain for node in model.functions[0].node} == {""}
    assert {"icmos_format", "size_multiple", "look_ahead"} <= {p.key for p in model.metadata_props}
    assert b"dkpnn.py" not in model.SerializeToString()
