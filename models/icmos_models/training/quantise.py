"""Turns the step's networks into 8-bit integers, which a CPU convolves about four times as fast."""

import logging
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_static

from icmos_models.layout import PASS_CHANNELS, Plane
from icmos_models.model_file import POLISH, STEP
from icmos_models.training import alignment, dkpnn
from icmos_models.training.dkpnn import Dkpnn, State
from icmos_models.training.footage import Footage
from icmos_models.training.patterns import chart
from icmos_models.training.quantise_ends import quantise_heads, quantise_stem
from icmos_models.training.sequences import Sequence, photograph, with_priors

CALIBRATION_SEQUENCES = 24
TRUNK_OPS = ["Add", "Conv", "Relu", "Resize"]


def quantise(proto: onnx.ModelProto, model: Dkpnn) -> onnx.ModelProto:
    names = {value.name for value in proto.graph.input}
    # In the order in which the step runs them.
    networks: tuple[alignment.Aligner | Dkpnn | dkpnn.Detailer, ...] = (
        model.aligner,
        model,
        model.detailer,
    )
    ranges = (alignment.FEATURE_RANGES, dkpnn.FEATURE_RANGES, dkpnn.DETAIL_RANGES)
    stems, heads = (
        [node.name for node in proto.graph.node if node.op_type == "Conv" and end in _place(node)]
        for end in (".stem", ".heads")
    )
    with TemporaryDirectory() as folder:
        result = Path(folder, "quantised.onnx")
        logging.disable(logging.WARNING)  # it advises folding constants, which has been done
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
    for network, inputs, stem, head in zip(networks, ranges, stems, heads, strict=True):
        quantise_stem(proto.graph, stem, inputs, network.trunk.stem.whitening.numpy())
        quantise_heads(proto.graph, head, network.heads.ranges)
    return proto


def _place(node: onnx.NodeProto) -> str:
    """The path of the step's module that made it. The polisher stays as it is."""
    place = "".join(entry.value for entry in node.metadata_props if entry.key == "namespace")
    return "" if "polisher" in place else place


def _in_trunk(node: onnx.NodeProto) -> bool:
    return ".trunk" in _place(node) and ".stem" not in _place(node) and node.op_type in TRUNK_OPS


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
        sequence = Sequence(
            *(p[:4, None].float() for p in with_priors(photograph(footage, False, rng), False, rng))
        )
        state = State.blank(sequence.truth[0], sequence.flows[0])
        passes = [torch.zeros(1, PASS_CHANNELS, *state.history.shape[2:])] * 2
        for fields, priors in zip(sequence.fields[:, :, :3], sequence.priors, strict=True):
            inputs = (fields, priors, gain, *state, *passes)
            yield {k: v.numpy() for k, v in zip(STEP[0] + POLISH[0][2:], inputs, strict=True)}
            _, state, _ = model(fields, priors, gain, state)
