"""Opens graphs in ONNX Runtime, on the CPU or on CUDA."""

import ctypes
import io
import sys
from contextlib import redirect_stdout

import cv2
import onnxruntime as ort

from icmos_models.errors import ModelError
from icmos_models.float_graph import without_quantising

OLDEST_DRIVERS = {"12": "of 525 or newer", "13": "of 580 or newer"}  # by CUDA's major version


def cpu_threads() -> int:
    return cv2.getNumberOfCPUs()  # unlike os.cpu_count, it heeds container limits


def has_cuda_driver() -> bool:
    """Without this check, a machine with no GPU gets a page of loader errors at every start."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return "CUDAExecutionProvider" in ort.get_available_providers()


def open_session(
    graph: bytes, cuda: bool = False, threads: int | None = None
) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads or cpu_threads()
    options.log_severity_level = 4  # its errors reach us as exceptions
    # Its idle workers would otherwise spin on the cores that the kernels need next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    provider = "CUDAExecutionProvider" if cuda else "CPUExecutionProvider"
    if cuda:
        graph = without_quantising(graph)
        with redirect_stdout(io.StringIO()):  # it prints a line for each library that is missing
            ort.preload_dlls()  # finds those that our `cuda` extra installs
    session = ort.InferenceSession(graph, options, [provider])
    session.disable_fallback()
    # ONNX Runtime falls back to the CPU with nothing more than a log line.
    if session.get_providers()[0] != provider:
        cuda_major = str(getattr(ort, "cuda_version", "")).partition(".")[0]
        driver = OLDEST_DRIVERS.get(cuda_major, f"for CUDA {cuda_major}")
        raise ModelError(
            f"its libraries did not load; run `pip install '.[cuda]'`, with a driver {driver}"
        )
    return session
