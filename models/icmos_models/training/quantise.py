"""Turns the step's trunk into 8-bit integers, which a CPU convolves about four times as fast."""

import logging
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_static
from onnxscript import optimizer

from icmos_models.layout import PASS_CHANNELS, Plane
from icmos_models.model_file import POLISH, STEP
from icmos_models.training.dkpnn import Dkpnn, State
from icmos_models.training.footage import Footage
from icmos_models.training.quantise_ends import quantise_ends
from icmos_models.training.sequences import photograph, with_flows
from icmos_models.training.shots import chart

CALIBRATION_SEQUENCES = 24
TRUNK_OPS = ["Add", "Conv", "Relu", "Resize"]
LARGEST_FOLDED = 10**7  # values


def quantise(proto: onnx.ModelProto, model: Dkpnn) -> onnx.ModelProto:
    proto = optimizer.optimize(
        proto, input_size_limit=LARGEST_FOLDED, output_size_limit=LARGEST_FOLDED, inline=False
    )
    names = {value.name for value in proto.graph.input}
    with TemporaryDirectory() as folder:
        result = Path(folder, "quantised.onnx")
        logging.disable(logging.WARNING)  # it advises the optimising that was just done
        try:
            quantize_static(
                proto,
                result,
                _Examples(model, names),
                op_types_to_quantize=TRUNK_OPS,
                per_channel=True,
                reduce_range=True,  # or sums saturate on x86 processors that lack VNNI
                activation_type=QuantType.QUInt8,
                nodes_to_quantize=[node.name for node in proto.graph.node if _in_trunk(node)],
                extra_options={"CalibMovingAverage": True, "CalibMovingAverageConstant": 0.02},
            )
        finally:
            logging.disable(logging.NOTSET)
        proto = onnx.load(result)
    quantise_ends(proto.graph, model.trunk.stem.whitening.numpy())
    return proto


def _in_trunk(node: onnx.NodeProto) -> bool:
    place = "".join(entry.value for entry in node.metadata_props if entry.key == "namespace")
    outside = ".stem" in place or "polisher" in place
    return "trunk" in place and not outside and node.op_type in TRUNK_OPS


class _Examples:
    """Steps through made-up scenes, to find the range of each layer's values."""

    def __init__(self, model: Dkpnn, names: set[str]) -> None:
        self._feeds = ({k: v for k, v in feed.items() if k in names} for feed in _feeds(model))

    def get_next(self) -> dict[str, Plane] | None:
        return next(self._feeds, None)


@torch.no_grad()
def _feeds(model: Dkpnn) -> Iterator[dict[str, Plane]]:
    rng, gain = np.random.default_rng(0), torch.ones(1)
    footage = Footage([], [chart(rng) for _ in range(8)])
    for _ in range(CALIBRATION_SEQUENCES):
        sequence = with_flows(photograph(footage, rng), rng)
        cycles = [part[:4, None].float() for part in (sequence.fields, sequence.flows)]
        state = State.blank(cycles[0][0])
        passes = [torch.zeros(1, PASS_CHANNELS, *state.history.shape[2:])] * 2
        for fields, flows in zip(*cycles, strict=True):
            inputs = (fields, flows, gain, *state, *passes)
            yield {k: v.numpy() for k, v in zip(STEP[0] + POLISH[0][2:], inputs, strict=True)}
            _, state = model(fields, flows, gain, state)
