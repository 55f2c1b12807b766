"""Writes a trained network as a model file."""

import logging
import warnings

import onnx
import torch
from torch import Tensor, nn

from icmos_models import layout
from icmos_models.model_file import FAMILY_KEY, FORMAT_KEY, NETWORK, ONE_CYCLE, POLISH, STEP, Family
from icmos_models.training.checkpoint import Network, family_of
from icmos_models.training.dkpnn import Dkpnn, State, look, rebuild
from icmos_models.training.paper import PaperDkpnn
from icmos_models.training.polisher import QualityDkpnn
from icmos_models.training.quantise import quantise
from icmos_models.training.sampling import ONNX_DOMAIN, ONNX_NAME

OPSET = 18
_PIXELS, _CELLS = layout.SIZE_MULTIPLE, layout.SIZE_MULTIPLE // layout.CELL
INPUT_SHAPES = {  # channels, and the side of one block
    "fields": (3, _PIXELS),
    "flows": (layout.FLOW_CHANNELS, _CELLS),
    "history": (3, _PIXELS),
    "memory": (layout.MEMORY_CHANNELS, _CELLS),
    "forward": (layout.PASS_CHANNELS, _PIXELS),
    "backward": (layout.PASS_CHANNELS, _PIXELS),
}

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

    def __init__(self, model: Dkpnn) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, fields: Tensor, flows: Tensor, gain: Tensor, history: Tensor, memory: Tensor
    ) -> tuple[Tensor, ...]:
        features = look(fields, flows, gain, State(history, memory))
        kernels = self.model.predict(features, flows)
        frame, state = rebuild(fields, gain, history, kernels)
        return frame, state.history, features, *kernels


class _StepAndPolish(nn.Module):
    def __init__(self, model: QualityDkpnn) -> None:
        super().__init__()
        self.step, self.polisher = _Step(model.step), model.polisher

    def forward(
        self,
        fields: Tensor,
        flows: Tensor,
        gain: Tensor,
        history: Tensor,
        memory: Tensor,
        forward: Tensor,
        backward: Tensor,
    ) -> tuple[Tensor, ...]:
        stepped = self.step(fields, flows, gain, history, memory)
        return *stepped, self.polisher(fields, gain, forward, backward)


class _OneCycle(nn.Module):
    def __init__(self, model: PaperDkpnn) -> None:
        super().__init__()
        self.model = model

    def forward(self, fields: Tensor) -> Tensor:
        return torch.mean(self.model(fields), dim=2)


def export(model: Network, eight_bit: bool = True) -> bytes:
    """Return the contents of a model file that runs at any multiple of `SIZE_MULTIPLE`."""
    family = family_of(model)
    if isinstance(model, PaperDkpnn):
        proto = _trace(_OneCycle(model), *ONE_CYCLE)
    else:
        inputs, outputs = STEP[0], [*STEP[1][:2], NETWORK[0][0], *NETWORK[1]]
        if isinstance(model, QualityDkpnn):
            proto = _trace(_StepAndPolish(model), inputs + POLISH[0][2:], outputs + POLISH[1])
        else:
            proto = _trace(_Step(model), inputs, outputs)
        if eight_bit:
            proto = quantise(proto, model.step if isinstance(model, QualityDkpnn) else model)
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
        "size_multiple": layout.SIZE_MULTIPLE,
        "look_ahead": layout.LOOK_AHEAD if family is Family.QUALITY else 0,
    }
    onnx.helper.set_model_props(proto, {key: str(value) for key, value in details.items()})
    onnx.checker.check_model(proto)
    return bytes(proto.SerializeToString())


def _trace(module: nn.Module, inputs: list[str], outputs: list[str]) -> onnx.ModelProto:
    rows, columns = torch.export.Dim("block_rows"), torch.export.Dim("block_columns")
    examples, shapes = [], []
    for name in inputs:
        channels, side = INPUT_SHAPES.get(name, (0, 0))
        examples.append(torch.ones(1, channels, 4 * side, 6 * side) if channels else torch.ones(1))
        shapes.append({2: side * rows, 3: side * columns} if channels else None)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns of absent torchvision ops
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            tuple(examples),
            input_names=inputs,
            output_names=outputs,
            dynamic_shapes=tuple(shapes),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    for node in proto.graph.node:
        # Each part must learn its size from an input that it still has once it is cut out.
        if node.op_type == "Shape":
            name = node.input[0]
            node.input[0] = {"memory": "flows", "history": "fields"}.get(name, name)
    proto.functions.append(onnx.parser.parse_function(DEFORMABLE_SAMPLE))
    return proto
