"""Writes a trained network as a model file."""

import logging
import warnings

import onnx
import torch
from torch import Tensor, nn

from icmos_models import layout, model_file
from icmos_models.training.dkpnn import Dkpnn, State, look, rebuild
from icmos_models.training.sampling import ONNX_DOMAIN, ONNX_NAME

OPSET = 18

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
        self, fields: Tensor, flows: Tensor, gain: Tensor, frame: Tensor, memory: Tensor
    ) -> tuple[Tensor, ...]:
        features = look(fields, flows, gain, State(frame, memory))
        kernels = self.model.predict(features, flows)
        return rebuild(fields, gain, frame, kernels), features, *kernels


def export(model: Dkpnn) -> bytes:
    """Return the contents of a model file that runs at any multiple of `SIZE_MULTIPLE`."""
    fields = torch.zeros(1, 3, 64, 96)
    state = State.blank(fields)
    flows = torch.zeros(1, layout.FLOW_CHANNELS, *state.memory.shape[2:])
    rows, columns = torch.export.Dim("block_rows"), torch.export.Dim("block_columns")
    pixels, cells = (
        {2: scale * rows, 3: scale * columns}
        for scale in (layout.SIZE_MULTIPLE, layout.SIZE_MULTIPLE // layout.CELL)
    )
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns of absent torchvision ops
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _Step(model).eval(),
            (fields, flows, torch.ones(1), *state),
            input_names=model_file.INPUT_NAMES,
            output_names=["next_frame", "features", *model_file.KERNEL_NAMES],
            dynamic_shapes=(pixels, cells, None, pixels, cells),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    proto = program.model_proto
    proto.functions.append(onnx.parser.parse_function(DEFORMABLE_SAMPLE))
    graph = proto.graph
    for output in [o for o in graph.output if o.name not in model_file.OUTPUT_NAMES]:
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
        model_file.FORMAT_KEY: layout.FORMAT_VERSION,
        "size_multiple": layout.SIZE_MULTIPLE,
        "look_ahead": 0,
    }
    onnx.helper.set_model_props(proto, {key: str(value) for key, value in details.items()})
    onnx.checker.check_model(proto)
    return bytes(proto.SerializeToString())
