"""Opens whatever a user points at: a session, or a file or folder from another program."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from icmos_app.errors import InputError, Tell, explain, without_hint
from icmos_app.files.field_table import FieldTable, field_table
from icmos_app.files.foreign import ForeignFieldReader
from icmos_app.files.options import ImportOptions, letters
from icmos_app.files.reel import Reel
from icmos_app.readers import open_stack
from icmos_app.readers.base import Stack
from icmos_app.session.format import owning_session
from icmos_app.session.reader import Session


def open_reel(path: Path, options: ImportOptions, tell: Tell) -> Reel:
    """`tell` gets whatever had to be assumed or left out."""
    with ExitStack() as opened:
        reel: Reel
        if folder := owning_session(path):
            if options != ImportOptions(options.black, options.white):
                raise InputError(
                    f"{path} is a session, which knows its own order, gamma and times."
                )
            reel = opened.enter_context(Session(folder, options.black, options.white))
            if path.suffix == ".tif":
                tell(f"{path.name} is part of a session, so all of {folder} is read.")
            for note in reel.notes:
                tell(note)
            if reel.cycle_near(0) is None:
                raise InputError(f"The session {path} holds no whole cycle of three fields.")
            for note in reel.dark_notices():
                tell(note)
        else:
            reel = ForeignFieldReader(opened.enter_context(open_stack(path)), options, tell)
        opened.pop_all()
    return reel


def describe(path: Path, with_index: bool) -> dict[str, Any]:
    """What `icmos info` prints. It estimates nothing."""
    folder = owning_session(path)
    if folder and path.suffix != ".tif":
        with Session(folder) as session:
            return session.describe(with_index)
    with open_stack(path) as stack:
        stated, notes, table = stack.stated, list(stack.notes), None
        if folder is None:  # only a session's own index knows the colours of its segments
            try:
                table = field_table(stack, ImportOptions(), notes.append)
            except InputError as error:
                notes.append(explain(error))
        facts: dict[str, Any] = {
            "format": stack.format,
            "fields": stack.count,
            "height": stack.height,
            "width": stack.width,
            "dtype": stack.dtype.name,
            "bits": stated.bits,
            "black": stated.black,
            "white": stated.white,
            "gamma": stated.gamma,
            "pixel_aspect": stated.pixel_aspect,
            "files": len(stack.files),
            "order": letters(table.order) if table else None,
            "colours_verified": bool(table and table.verified.all()),
            "lost": table.lost if table else None,
            "notes": list(map(without_hint, notes)),
        }
        if stated.simulated is not None:
            facts["simulated"] = stated.simulated
        if with_index:
            facts["index"] = _index(stack, table)
        return facts


def _index(stack: Stack, table: FieldTable | None) -> list[dict[str, Any]]:
    """For each plane, in the order in which they are stored."""
    colours = {}
    if table:
        names = np.array(list(letters(table.order)))[table.steps % 3]
        colours = dict(zip(table.planes.tolist(), names.tolist(), strict=True))
    times = stack.times_ns if stack.is_dated else None
    return [
        {
            "colour": colours.get(index),
            "time_ns": None if times is None else int(times[index // stack.planes_per_page]),
        }
        for index in range(stack.count)
    ]
