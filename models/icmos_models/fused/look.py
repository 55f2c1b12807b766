"""Gathers the network's input."""

import numpy as np

from icmos_models.fused.rows import compand, f32, kernel, sample_row, sample_taps_row, stretch_row
from icmos_models.layout import CELL, FLOW_CHANNELS, PICTURE_FEATURES, Plane

GREEN_FEATURES = CELL * CELL
FIRST_MEMORY = PICTURE_FEATURES + FLOW_CHANNELS


@kernel
def look(
    fields: Plane,
    half_fields: Plane,
    half_previous: Plane,
    flows: Plane,
    memory: Plane,
    gain: np.float32,
    features: Plane,
    start: int,
    stop: int,
) -> None:
    """Fill rows of cells `start` to `stop` of `features`."""
    cells = features.shape[2]
    offsets = np.empty((FLOW_CHANNELS, 2 * cells), f32)
    halves = np.empty((8, 2 * cells), f32)
    cell_flows = np.empty((FLOW_CHANNELS, cells), f32)
    moved_memory = np.empty((len(memory), cells), f32)
    green = np.empty(CELL * cells, f32)
    for row in range(start, stop):
        for dy in range(CELL):
            for x in range(CELL * cells):
                green[x] = compand(gain * fields[1, CELL * row + dy, x])
            for dx in range(CELL):
                for x in range(cells):
                    features[CELL * dy + dx, row, x] = green[CELL * x + dx]

        for dy in range(2):
            y = 2 * row + dy
            stretch_row(flows, y, offsets)
            sample_taps_row(half_fields, half_previous, y, offsets, 1 / 2, halves)
            for x in range(2 * cells):
                halves[7, x] = half_previous[1, y, x]
            for plane in range(8):
                for dx in range(2):
                    channel = GREEN_FEATURES + 4 * plane + 2 * dy + dx
                    for x in range(cells):
                        features[channel, row, x] = compand(gain * halves[plane, 2 * x + dx])

        stretch_row(flows, row, cell_flows)
        for c in range(FLOW_CHANNELS):
            for x in range(cells):
                features[PICTURE_FEATURES + c, row, x] = compand(cell_flows[c, x])
        sample_row(memory, row, cell_flows[8:], 1 / CELL, moved_memory)
        for c in range(len(memory)):
            for x in range(cells):
                features[FIRST_MEMORY + c, row, x] = moved_memory[c, x]
