"""Opens whatever a user points at: a session, or a file or folder from another program."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from icmos_app.errors import InputError
from icmos_app.files.foreign import ForeignReel, Reading, field_order
from icmos_app.files.reel import Reel
from icmos_app.readers import open_stack
from icmos_app.readers.base import Stack
from icmos_app.session.format import owning_session
from icmos_app.session.reader import Session


def open_reel(path: Path, reading: Reading, tell: Callable[[str], None]) -> Reel:
    """`tell` gets whatever had to be estimated or left out."""
    with ExitStack() as opened:
        reel: Reel
        if folder := owning_session(path):
            if reading != Reading(reading.black, reading.white):
                raise InputError(
                    f"{path} is a session, which knows its own order, gamma and times."
                )
            reel = opened.enter_context(Session(folder, reading.black, reading.white))
            if path.suffix == ".tif":
                tell(f"{path.name} is part of a session, so all of {folder} is read.")
            for note in reel.notes:
                tell(note)
            if reel.cycle_near(0) is None:
                raise InputError(f"The session {path} holds no whole cycle of three fields.")
            for note in reel.dark_notices():
                tell(note)
        else:
            reel = ForeignReel(opened.enter_context(open_stack(path)), reading, tell)
        opened.pop_all()
    return reel


def describe(path: Path, with_index: bool) -> dict[str, Any]:
    """What `icmos info` prints. It reads no pixels, and estimates nothing."""
    folder = owning_session(path)
    if folder and path.suffix != ".tif":
        with Session(folder) as session:
            return session.describe(with_index)
    with open_stack(path) as stack:
        facts: dict[str, Any] = {
            "format": stack.format,
            "fields": stack.count,
            "height": stack.height,
            "width": stack.width,
            "dtype": stack.dtype.name,
            "bits": stack.bits,
        }
        if stack.simulated is not None:
            facts["simulated"] = stack.simulated
        if with_index:
            facts["index"] = _index(stack, in_session=folder is not None)
        return facts


def _index(stack: Stack, in_session: bool) -> list[dict[str, Any]]:
    """A session's segment gets no colours here, since only the session's own index knows them."""
    letters: list[str | None] = [None] * 3
    if not (stack.colour_doubt or in_session):
        with suppress(InputError):
            letters = [colour.name[0] for colour in field_order(stack, None)]
    is_unix = stack.format != "video"
    return [
        {
            "colour": letters[index % 3],
            "time_ns": stack.page_time_ns(index // stack.planes_per_page) if is_unix else None,
        }
        for index in range(stack.count)
    ]
