"""Writes a trained network as a model file."""

import logging
import warnings

import onnx
import torch
from onnx_ir.passes.common import LiftConstantsToInitializersPass
from onnxscript import optimizer
from torch import Tensor, nn

from icmos_models import layout
from icmos_models.model_file import (
    ALIGNMENT,
    DETAIL,
    FAMILY_KEY,
    FORMAT_KEY,
    KERNELS,
    ONE_CYCLE,
    POLISH,
    STEP,
    Family,
)
from icmos_models.training.checkpoint import Network, family_of, step_of
from icmos_models.training.dkpnn import Dkpnn, State
from icmos_models.training.format_2 import Format2Dkpnn
from icmos_models.training.paper import PaperDkpnn
from icmos_models.training.polisher import QualityDkpnn
from icmos_models.training.quantise import quantise
from icmos_models.training.sampling import ONNX_DOMAIN, ONNX_NAME

OPSET = 18
FOLDING_LIMITS = {"input_size_limit": 10**7, "output_size_limit": 10**7}  # values
INPUT_SHAPES = {  # channels, and the sensor's pixels to each value's side
    "fields": (3, 1),
    "priors": (layout.PRIOR_CHANNELS, 2 * layout.CELL),
    "history": (3, 1),
    "memory": (layout.MEMORY_CHANNELS, layout.CELL),
    "forward": (layout.PASS_CHANNELS, 1),
    "backward": (layout.PASS_CHANNELS, 1),
}
CUTS = ["evidence", *ALIGNMENT[1], *KERNELS[0], *KERNELS[1][:-1], DETAIL[0][0], *DETAIL[1]]

# The op in standard ONNX, so that a runtime needs no plug-in to run the file.
DEFORMABLE_SAMPLE = f"""
<domain: "{ONNX_DOMAIN}", opset_import: ["": {OPSET}]>
{ONNX_NAME} (source, offsets) => (samples) {{
    zero = Constant <value_int = 0> ()
    one = Constant <value_int = 1> ()
    half = Constant <value_float = 0.5> ()
    whole = Constant <value_float = 1.0> ()
    last_axis = Constant <value_ints = [-1]> ()

    leading = Shape <end = 2> (offsets)
    size = Shape <start = 2> (source)
    dense_shape = Concat <axis = 0> (leading, size)
    dense = Resize <mode = "linear"> (offsets, , , dense_shape)
    dx = Gather <axis = 1> (dense, zero)
    dy = Gather <axis = 1> (dense, one)

    lengths = Cast <to = 1> (size)
    height = Gather (lengths, zero)
    width = Gather (lengths, one)
    columns = Range (half, width, whole)
    row_list = Range (half, height, whole)
    rows = Unsqueeze (row_list, last_axis)
    x = Add (dx, columns)
    y = Add (dy, rows)

    x_share = Div (x, width)
    y_share = Div (y, height)
    x_column = Unsqueeze (x_share, last_axis)
    y_column = Unsqueeze (y_share, last_axis)
    shares = Concat <axis = -1> (x_column, y_column)
    centred = Sub (shares, half)
    grid = Div (centred, half)
    samples = GridSample <mode = "bilinear", padding_mode = "border"> (source, grid)
}}
"""


class _Step(nn.Module):
    """One step that also returns the tensors where the graph is cut, so that they get names."""

    def __init__(self, model: Dkpnn | Format2Dkpnn | QualityDkpnn) -> None:
        super().__init__()
        self.step, self.polisher = step_of(model), getattr(model, "polisher", None)
        self.cuts = CUTS if isinstance(self.step, Dkpnn) else []

    def forward(self, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        fields, priors, gain, history, memory, *passes = inputs
        frame, state, seen = self.step(fields, priors, gain, State(history, memory))
        polished = [self.polisher(fields, gain, *passes)] if self.polisher else []
        return frame, *state, *(seen[name] for name in self.cuts), *polished


class _OneCycle(nn.Module):
    def __init__(self, model: PaperDkpnn) -> None:
        super().__init__()
        self.model = model

    def forward(self, inputs: tuple[Tensor]) -> Tensor:
        return torch.mean(self.model(*inputs), dim=2)


def export(model: Network, eight_bit: bool = True) -> bytes:
    """Return the contents of a model file that runs at any multiple of `SIZE_MULTIPLE`."""
    family = family_of(model)
    if isinstance(model, PaperDkpnn):
        proto = _trace(_OneCycle(model), *ONE_CYCLE)
    else:
        traced = _Step(model)
        passes, polished = (POLISH[0][2:], POLISH[1]) if traced.polisher else ([], [])
        proto = _trace(traced, STEP[0] + passes, STEP[1] + traced.cuts + polished)
        if eight_bit and isinstance(traced.step, Dkpnn):
            proto = quantise(proto, traced.step)
    graph = proto.graph
    for output in [o for o in graph.output if o.name not in STEP[1] + POLISH[1]]:
        graph.value_info.append(output)
        graph.output.remove(output)
    # The exporter notes source paths of the machine that it ran on.
    for item in (
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        item.ClearField("metadata_props")
    details = {
        FORMAT_KEY: layout.FORMAT_VERSION,
        FAMILY_KEY: family,
        "size_multiple": layout.PAPER_MULTIPLE if family is Family.PAPER else layout.SIZE_MULTIPLE,
        "look_ahead": layout.LOOK_AHEAD if family is Family.QUALITY else 0,
    }
    onnx.helper.set_model_props(proto, {key: str(value) for key, value in details.items()})
    onnx.checker.check_model(proto)
    return bytes(proto.SerializeToString())


def _trace(module: nn.Module, inputs: list[str], outputs: list[str]) -> onnx.ModelProto:
    rows, columns = torch.export.Dim("block_rows"), torch.export.Dim("block_columns")
    examples, shapes = [], []
    for name in inputs:
        channels, pixels = INPUT_SHAPES.get(name, (0, 1))
        side = (layout.PAPER_MULTIPLE if inputs == ONE_CYCLE[0] else layout.SIZE_MULTIPLE) // pixels
        examples.append(torch.ones(1, channels, 4 * side, 6 * side) if channels else torch.ones(1))
        shapes.append({2: side * rows, 3: side * columns} if channels else None)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns of absent torchvision ops
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            (tuple(examples),),
            input_names=inputs,
            output_names=outputs,
            dynamic_shapes=(tuple(shapes),),
            opset_version=OPSET,
            optimize=False,  # its pattern search takes minutes here, and ONNX Runtime has its own
            verbose=False,
        )
    assert program is not None
    for _ in range(2):  # the first round uncovers more
        optimizer.fold_constants(program.model, onnx_shape_inference=True, **FOLDING_LIMITS)
        optimizer.remove_unused_nodes(program.model)
    LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0)(program.model)
    proto = program.model_proto
    for node in proto.graph.node:  # or the polisher could not be cut out without the history
        if node.op_type == "Shape" and node.input[0] == "history":
            node.input[0] = "fields"
    proto.functions.append(onnx.parser.parse_function(DEFORMABLE_SAMPLE))
    return proto
