"""Opens a model file: an ONNX graph that any ONNX Runtime can run as it is."""

from enum import StrEnum
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx.utils import Extractor

from icmos_models.errors import ModelError
from icmos_models.layout import FORMAT_2_FLOWS, FORMAT_2_SCALES, FORMAT_VERSION

# A part of the graph: the names of its inputs, and of its outputs.
Part = tuple[list[str], list[str]]

STEP: Part = (
    ["fields", "priors", "gain", "history", "memory"],
    ["frame", "next_history", "next_memory"],
)
# The step's three networks. The CPU runs only these as graphs.
ALIGNMENT: Part = (["evidence", "priors", "memory"], ["offsets", "cues"])
KERNELS: Part = (
    ["features"],
    [
        "blend",
        "band0",
        "band1",
        "band2",
        "band3",
        "residual0",
        "residual1",
        "context",
        "next_memory",
    ],
)
DETAIL: Part = (["detail_features", "context"], ["detail_band", "detail_residual"])
POLISH: Part = (["fields", "gain", "forward", "backward"], ["polished"])
ONE_CYCLE: Part = (["fields"], ["frame"])

FORMAT_KEY, FAMILY_KEY = "icmos_format", "family"
LARGEST_FILE_BYTES = 2**30


class Family(StrEnum):
    LIVE = "live"  # STEP
    QUALITY = "quality"  # STEP and POLISH
    PAPER = "paper"  # ONE_CYCLE


class ModelFile:
    @classmethod
    def read(cls, path: Path) -> "ModelFile":
        try:
            if path.stat().st_size > LARGEST_FILE_BYTES:
                raise ModelError(f"{path} is over 1 GiB, which is too large for a model.")
            return cls(path.read_bytes(), path)
        except OSError as error:
            raise ModelError(f"Cannot read the model {path}: {error.strerror}.") from error

    def __init__(self, content: bytes, path: Path) -> None:
        self.path = path
        try:
            self._model = onnx.load_model_from_string(content)
        except DecodeError as error:
            raise ModelError(f"{path} is not an ONNX model, or it is cut short.") from error
        details = {entry.key: entry.value for entry in self._model.metadata_props}
        version, family = details.get(FORMAT_KEY), details.get(FAMILY_KEY, Family.LIVE)
        if version is None:
            raise ModelError(f"{path} is not a model made by `icmos model export`.")
        if version not in map(str, range(1, FORMAT_VERSION + 1)) or family not in list(Family):
            raise ModelError(f"{path} has model format {version}; it needs a newer icmos.")
        self.family, graph = Family(family), self._model.graph
        if version == "1":
            _upgrade_format_1(graph)
        if version in ("1", "2") and self.family is not Family.PAPER:
            _upgrade_format_2(graph)
        # The networks of those formats have none, even when they are exported anew.
        self.has_fused_kernels = any(value.name == ALIGNMENT[0][0] for value in graph.value_info)

    def part(self, part: Part) -> bytes:
        return bytes(Extractor(self._model).extract_model(*part).SerializeToString())


def _upgrade_format_1(graph: onnx.GraphProto) -> None:
    """There the history was the frame itself, which a seventh blend share of 1 now means."""
    renamed = {"frame": "history", "next_frame": "frame", "blend": "six_shares"}
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [renamed.get(name, name) for name in names]
    for value in (*graph.input, *graph.output, *graph.value_info):
        value.name = renamed.get(value.name, value.name)
    constants = {"seventh_share": np.array([0] * 5 + [1, 0, 0], np.int64), "all": np.ones((), "f4")}
    graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in constants.items())
    graph.node.append(onnx.helper.make_node("Pad", ["six_shares", *constants], ["blend"]))
    graph.node.append(onnx.helper.make_node("Identity", ["frame"], ["next_history"]))
    for name in ("blend", "next_history"):
        graph.value_info.append(
            onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
        )


def _upgrade_format_2(graph: onnx.GraphProto) -> None:
    """There the step took `flows`, for cells of half the size."""
    constants = {
        "flow_channels": np.array(FORMAT_2_FLOWS),
        "flow_scales": np.array(FORMAT_2_SCALES, "f4").reshape(-1, 1, 1),
        "flow_zoom": np.array([1, 1, 2, 2], "f4"),
    }
    graph.initializer.extend(onnx.numpy_helper.from_array(v, k) for k, v in constants.items())
    for index, node in enumerate(
        (
            "chosen_priors = Gather <axis = 1> (priors, flow_channels)",
            "scaled_priors = Mul (chosen_priors, flow_scales)",
            'flows = Resize <mode = "linear"> (scaled_priors, , flow_zoom)',
        )
    ):
        graph.node.insert(index, onnx.parser.parse_node(node))
    for value in graph.input:
        if value.name == "flows":
            value.CopyFrom(
                onnx.helper.make_tensor_value_info("priors", onnx.TensorProto.FLOAT, None)
            )
