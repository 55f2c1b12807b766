"""Runs a model file whole in ONNX Runtime, with its state kept on the device."""

import numpy as np
import onnxruntime as ort

from icmos_models import layout
from icmos_models.layout import Plane
from icmos_models.model_file import STEP, ModelFile
from icmos_models.priors import Priors
from icmos_models.runtime import open_session


class GraphEngine:
    def __init__(self, model: ModelFile, cuda: bool, threads: int | None = None) -> None:
        self._place = "cuda" if cuda else "cpu"
        self.device = "CUDA" if cuda else "CPU, unfused"
        self._session = open_session(model.part(STEP), cuda, threads)

    def reset(self, height: int, width: int) -> None:
        quarter_cells = (height // layout.CELL, width // layout.CELL)
        self._state = [
            ort.OrtValue.ortvalue_from_numpy(np.zeros(shape, np.float32), self._place)
            for shape in ((1, 3, height, width), (1, layout.MEMORY_CHANNELS, *quarter_cells))
        ]

    def step(self, fields: Plane, priors: Priors, may_bin: bool = False) -> Plane:
        gain = np.array([priors.gain], np.float32)
        binding = self._session.io_binding()
        for name, array in (
            ("fields", fields[None]),
            ("priors", priors.planes[None]),
            ("gain", gain),
        ):
            binding.bind_cpu_input(name, array)
        for name, value in zip(STEP[0][-2:], self._state, strict=True):
            binding.bind_ortvalue_input(name, value)
        for name in STEP[1]:
            binding.bind_output(name, self._place)
        self._session.run_with_iobinding(binding)
        frame, *self._state = binding.get_outputs()
        return np.asarray(frame.numpy()[0], np.float32)

    def state(self) -> tuple[Plane, Plane]:
        history, memory = (value.numpy()[0] for value in self._state)
        return history, memory
