"""Opens a model file: one ONNX graph for one step, which any ONNX Runtime can run as it is."""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx.utils import Extractor

from icmos_models.errors import ModelError
from icmos_models.layout import FORMAT_VERSION

INPUT_NAMES = ["fields", "flows", "gain", "frame", "memory"]
OUTPUT_NAMES = ["next_frame", "next_memory"]
# Tensors inside the graph, where it is cut for the CPU.
NETWORK_INPUT_NAMES = ["features", "flows"]
KERNEL_NAMES = ["offsets", "blend", "band0", "band1", "band2", "band3", "residual", "next_memory"]

FORMAT_KEY = "icmos_format"
LARGEST_FILE_BYTES = 2**30


class ModelFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            if path.stat().st_size > LARGEST_FILE_BYTES:
                raise ModelError(f"{path} is over 1 GiB, which is too large for a model.")
            self._model = onnx.load_model_from_string(path.read_bytes())
        except OSError as error:
            raise ModelError(f"Cannot read the model {path}: {error.strerror}.") from error
        except DecodeError as error:
            raise ModelError(f"{path} is not an ONNX model, or it is cut short.") from error
        version = {entry.key: entry.value for entry in self._model.metadata_props}.get(FORMAT_KEY)
        if version is None:
            raise ModelError(f"{path} is not a model made by `icmos model export`.")
        if version != str(FORMAT_VERSION):
            raise ModelError(f"{path} has model format {version}; it needs a newer icmos.")

    def whole(self) -> bytes:
        return bytes(self._model.SerializeToString())

    def network_only(self) -> bytes:
        """The part between the two rounds of sampling."""
        network = Extractor(self._model).extract_model(NETWORK_INPUT_NAMES, KERNEL_NAMES)
        return bytes(network.SerializeToString())
