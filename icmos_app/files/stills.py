"""Reads the start of a recording of a still scene into memory, to learn a tube's noise from."""

from itertools import islice
from pathlib import Path

import numpy as np

from icmos_app.errors import Tell
from icmos_app.files.field_table import UNCONFIRMED
from icmos_app.files.opening import open_reel
from icmos_app.files.options import ImportOptions
from icmos_app.files.reel import Reel
from icmos_app.pipeline.assemble import Assembler
from icmos_drivers.field import Colour
from icmos_models.layout import Plane
from icmos_models.priors import gain_for

MEMORY_BYTES, FEWEST_KEPT = 2 * 10**9, 32  # the second is in cycles


def _open(
    path: Path, black: float | None, white: float | None, tell: Tell, grey: bool = False
) -> Reel:
    """A tube's noise is the same whichever colour is which, so the order needs no confirming."""
    return open_reel(
        path,
        ImportOptions(black, white, grey=grey),
        lambda note: None if note.startswith(UNCONFIRMED) else tell(note),
    )


def read_cycles(
    path: Path,
    black: float | None,
    white: float | None,
    tell: Tell,
    shared_by: int = 1,
    grey: bool = False,
) -> Plane:
    """(cycles, 3, height, width) in linear light, up to the first change of light or settings."""
    with _open(path, black, white, tell, grey) as reel:
        room = max(FEWEST_KEPT, MEMORY_BYTES // (12 * reel.height * reel.width * shared_by))
        # The cycles of neighbouring grey pictures overlap.
        starts = list(islice(islice(reel.cycles(), int(grey), None, 3 if grey else 1), room))
        starts = [
            start for start in starts if reel.label(start).epoch == reel.label(starts[0]).epoch
        ]
        cycles, assembler = (
            np.empty((len(starts), 3, reel.height, reel.width), np.float32),
            Assembler(),
        )
        for planes, start in zip(cycles, starts, strict=True):
            *_, cycle = map(assembler.add, reel.fields_of([start]))
            assert cycle
            planes[:] = cycle.fields
        return cycles


def read_still_and_dark(
    still: Path,
    dark: Path | None,
    black: float | None,
    white: float | None,
    unfiltered: bool,
    tell: Tell,
) -> tuple[Plane, Plane | None]:
    """Frames of one colour, and dark frames, both brightened as the denoiser would the scene."""
    if dark:  # estimates for the two would differ, and the dark frames give the true black
        with _open(still, black := black or 0, white, tell) as reel:
            white = reel.label(0).levels.white
    cycles = read_cycles(still, black, white, tell, shared_by=4)
    frames = cycles.reshape(-1, *cycles.shape[2:]) if unfiltered else cycles[:, Colour.GREEN]
    if dark is None:
        return frames * gain_for(frames.mean(axis=0)[None], 1), None
    darks = read_cycles(dark, black, white, tell, shared_by=4)
    darks = darks.reshape(-1, *darks.shape[2:])
    level = np.median(darks)
    gain = gain_for(frames.mean(axis=0)[None] - level, 1)
    return (frames - level) * gain, (darks - level) * gain
