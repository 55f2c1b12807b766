"""Classic single-frame denoisers. Unlike our models, they are told how strong the noise is."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec

import cv2
import numpy as np

from icmos_models.evaluation.scores import shown
from icmos_models.layout import GAMMA, Plane

# Linear (3, height, width) fields, and their noise's standard deviation after the gamma.
Baseline = Callable[[Plane, float], Plane]

NLM_STRENGTH = 1.0  # times the noise


def baselines() -> dict[str, Baseline]:
    denoisers: dict[str, Baseline] = {"NLM": _non_local_means}
    if find_spec("bm3d"):
        denoisers["BM3D"] = _bm3d
    return denoisers


def aligned(frame: Plane) -> Plane:
    """Move red and blue onto green by Farneback's flow, as the paper's baselines do."""
    red, green, blue = (255 * shown(frame)).astype(np.uint8)
    planes = frame.copy()
    for colour, plane in ((0, red), (2, blue)):
        flow = cv2.calcOpticalFlowFarneback(green, plane, None, 0.5, 4, 31, 3, 7, 1.5, 0)
        mode = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
        planes[colour] = cv2.remap(frame[colour], flow, None, mode, borderMode=cv2.BORDER_REPLICATE)
    return planes


def _non_local_means(fields: Plane, sigma: float) -> Plane:
    picture = cv2.merge(list((255 * shown(fields)).round().astype(np.uint8)))
    return _linear(cv2.fastNlMeansDenoising(picture, None, 255 * NLM_STRENGTH * sigma, 5, 15) / 255)


def _bm3d(fields: Plane, sigma: float) -> Plane:
    return _linear(import_module("bm3d").bm3d_rgb(shown(fields).transpose(1, 2, 0), sigma))


def _linear(picture: Plane) -> Plane:
    return np.ascontiguousarray(picture.clip(0, 1).transpose(2, 0, 1) ** GAMMA, np.float32)
