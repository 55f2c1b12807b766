"""What ImageJ adds to a TIFF: a calibration of the counts, a frame interval, labels and tints."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from icmos_app.readers.base import Stack
from icmos_app.readers.colour_names import colours_of, colours_shown
from icmos_app.readers.entries import finite
from icmos_app.readers.plane_table import from_labels

STRAIGHT_LINE = 0  # of its calibration functions
SIGNED_ZERO = 32768
UNITS_S = {"ms": 1e-3, "msec": 1e-3, "us": 1e-6, "usec": 1e-6, "\\u00B5s": 1e-6, "min": 60}


def stored_zero(metadata: Mapping[str, Any]) -> float | None:
    """The stored value that its calibration calls zero."""
    offset, slope = finite(metadata.get("c0")), finite(metadata.get("c1")) or 0
    if metadata.get("cf") != STRAIGHT_LINE or offset is None or slope <= 0:
        return None
    return -offset / slope


def describe(stack: Stack, metadata: Mapping[str, Any]) -> None:
    """Add to a stack whose table already has its axes."""
    if interval := finite(metadata.get("finterval")):
        stack.stated.interval_s = interval * UNITS_S.get(metadata.get("tunit", ""), 1)
    table, labels = stack.table, metadata.get("Labels", [])
    labels = [labels] if isinstance(labels, str) else labels
    labels = [label.partition("\n")[0] for label in labels]
    if table.channels is None:
        if len(labels) == stack.pages and not table.doubt:
            labelled = from_labels(labels)
            stack.table = table if labelled.channels is None else labelled
        return
    # Often only the first cycle is labelled.
    firsts = [int(np.argmax(table.channels == channel)) for channel in range(3)]
    names = [labels[page] for page in firsts if page < len(labels)]
    tints = [tints[:, -1] for tints in metadata.get("LUTs", ()) if np.ndim(tints) == 2]
    stack.table = replace(
        table, names=names if colours_of(names) else table.names, shown_as=colours_shown(tints)
    )
