"""Runs a model file whole in ONNX Runtime, with its state kept on the device."""

import ctypes
import sys

import numpy as np
import onnxruntime as ort

from icmos_models import layout
from icmos_models.errors import ModelError
from icmos_models.model_file import OUTPUT_NAMES, ModelFile
from icmos_models.priors import Plane, Priors


def has_cuda_driver() -> bool:
    """Without this check, a machine with no GPU gets a page of loader errors at every start."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return "CUDAExecutionProvider" in ort.get_available_providers()


class GraphEngine:
    def __init__(self, model: ModelFile, cuda: bool) -> None:
        self._place = "cuda" if cuda else "cpu"
        self.device = "CUDA" if cuda else "CPU, unfused"
        provider = f"{self._place.upper()}ExecutionProvider"
        if cuda:
            ort.preload_dlls()  # finds the libraries that our `cuda` extra installs
        self._session = ort.InferenceSession(model.whole(), providers=[provider])
        self._session.disable_fallback()
        # ONNX Runtime falls back to the CPU with nothing more than a log line.
        if self._session.get_providers()[0] != provider:
            raise ModelError("the CUDA libraries did not load; install icmos with its `cuda` extra")

    def reset(self, height: int, width: int) -> None:
        cells = (height // layout.CELL, width // layout.CELL)
        self._state = [
            ort.OrtValue.ortvalue_from_numpy(np.zeros(shape, np.float32), self._place)
            for shape in ((1, 3, height, width), (1, layout.MEMORY_CHANNELS, *cells))
        ]

    def step(self, fields: Plane, priors: Priors) -> Plane:
        gain = np.array([priors.gain], np.float32)
        binding = self._session.io_binding()
        for name, array in (
            ("fields", fields[None]),
            ("flows", priors.flows[None]),
            ("gain", gain),
        ):
            binding.bind_cpu_input(name, array)
        for name, value in zip(("frame", "memory"), self._state, strict=True):
            binding.bind_ortvalue_input(name, value)
        for name in OUTPUT_NAMES:
            binding.bind_output(name, self._place)
        self._session.run_with_iobinding(binding)
        self._state = binding.get_outputs()
        return np.asarray(binding.copy_outputs_to_cpu()[0][0], np.float32)
