"""Gathers the input of the kernel network, and of the finest octave's."""

import numpy as np

from icmos_models.fused.rows import (
    clamp,
    compand,
    enlarge_row,
    f32,
    kernel,
    sample_row,
    stretch_row,
)
from icmos_models.layout import (
    CELL,
    CUE_CHANNELS,
    DETAIL,
    LIGHT,
    MEMORY_CHANNELS,
    TAP_PLANES,
    Plane,
)

FIRST_MEMORY = TAP_PLANES * CELL**2
FEATURES = FIRST_MEMORY + 4 * MEMORY_CHANNELS + CUE_CHANNELS


@kernel
def look(
    planes: tuple[Plane, ...],
    memory: Plane,
    to_past: Plane,
    cues: Plane,
    gain: np.float32,
    features: Plane,
    start: int,
    stop: int,
) -> None:
    """Fill rows of cells `start` to `stop` of `features`, from the binned `TAP_PLANES`."""
    cells = features.shape[2]
    light, flow = np.empty(CELL * cells, f32), np.empty((2, 2 * cells), f32)
    moved = np.empty((MEMORY_CHANNELS, 2 * cells), f32)
    for row in range(start, stop):
        for index in range(TAP_PLANES):
            plane = planes[index]
            for dy in range(CELL):
                for x in range(CELL * cells):
                    value = compand(gain * plane[CELL * row + dy, x])
                    light[x] = clamp(value, f32(LIGHT[0]), f32(LIGHT[1]))
                for dx in range(CELL):
                    for x in range(cells):
                        features[CELL * (CELL * index + dy) + dx, row, x] = light[CELL * x + dx]
        for dy in range(2):
            stretch_row(to_past, 2 * row + dy, flow)
            sample_row(memory, 2 * row + dy, flow, 0.5, moved)
            for c in range(MEMORY_CHANNELS):
                for dx in range(2):
                    for x in range(cells):
                        features[FIRST_MEMORY + 4 * c + 2 * dy + dx, row, x] = moved[c, 2 * x + dx]
        for c in range(CUE_CHANNELS):
            for x in range(cells):
                features[FEATURES - CUE_CHANNELS + c, row, x] = cues[c, row, x]


@kernel
def look_closely(
    mean: Plane,
    level: Plane,
    picture: Plane,
    gain: np.float32,
    detail: Plane,
    features: Plane,
    start: int,
    stop: int,
) -> None:
    """For rows of quarter cells, fill `detail` with the `mean`'s finest octave, and describe it.

    `level` is the binned mean and `picture` the same filtered, both companded.
    """
    width, quarters = mean.shape[2], features.shape[2]
    base, luminance = np.empty((3, width), f32), np.empty(width, f32)
    colours, (low, high) = np.empty((2, width), f32), (f32(DETAIL[0]), f32(DETAIL[1]))
    for row in range(start, stop):
        colours[:] = 0
        for y in range(4 * row, 4 * row + 4):
            enlarge_row(level, y, base)
            for c in range(3):
                for x in range(width):
                    detail[c, y, x] = compand(gain * mean[c, y, x]) - base[c, x]
            for x in range(width):
                luminance[x] = f32(1 / 3) * (detail[0, y, x] + detail[1, y, x] + detail[2, y, x])
            for c in range(2):
                for x in range(width):
                    colours[c, x] += abs(detail[2 * c, y, x] - luminance[x])
            for dx in range(4):
                for x in range(quarters):
                    features[4 * (y % 4) + dx, row, x] = clamp(luminance[4 * x + dx], low, high)
        for c in range(2):
            for x in range(quarters):
                left = colours[c, 4 * x] + colours[c, 4 * x + 1]
                total = left + colours[c, 4 * x + 2] + colours[c, 4 * x + 3]
                features[16 + c, row, x] = clamp(f32(1 / 16) * total, low, high)
        for corner in range(4):
            y, dx = 2 * row + corner // 2, corner % 2
            for x in range(2 * quarters):
                luminance[x] = f32(1 / 3) * (picture[0, y, x] + picture[1, y, x] + picture[2, y, x])
            for x in range(quarters):
                value = luminance[2 * x + dx]
                features[18 + corner, row, x] = clamp(value, f32(LIGHT[0]), f32(LIGHT[1]))
