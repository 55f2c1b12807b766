"""Automatic brightness, so that a dim scene can be seen."""

import numpy as np

from icmos_app.pipeline.colour import recolour
from icmos_models.layout import Plane

HIGHLIGHT_PERCENTILE, HIGHLIGHT_TARGET = 99.5, 0.9
MAX_GAIN = 256.0
EASING = 0.15  # share of the way to the wanted gain that each frame goes


def brightening(frame: Plane, matrix: Plane, last: float | None) -> float:
    """The gain at which to show `frame`, eased from the last frame's if there was one."""
    step = max(1, min(frame.shape[1:]) // 64)
    sample = recolour(frame[:, ::step, ::step].copy(), matrix)
    highlight = float(np.percentile(sample.max(axis=0), HIGHLIGHT_PERCENTILE))
    wanted = max(1.0, HIGHLIGHT_TARGET / max(highlight, HIGHLIGHT_TARGET / MAX_GAIN))
    return wanted if last is None else float(last * (wanted / last) ** EASING)
