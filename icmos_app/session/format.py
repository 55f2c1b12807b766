"""Session format 1, which `docs/files.md` describes. Later releases must go on reading it."""

import re
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

FORMAT = 1
MANIFEST, EVENTS = "session.json", "events.jsonl"
SEGMENT_NAME = re.compile(r"fields-(\d{6})\.(tif|jsonl)")
CALIBRATION_NAME = re.compile(r"^calibration-\d+\.tif$")
SEGMENT_FIELDS = 600
OWN_KEYS = {"colour", "black", "white", "mode", "calibration", "balance"}  # the rest are a Field's
SEGMENT_BYTES = 1900 * 2**20  # some readers fail past 2 GiB


def segment_path(folder: Path, number: int) -> Path:
    return folder / f"fields-{number:06}.tif"


def index_path(folder: Path, number: int) -> Path:
    return segment_path(folder, number).with_suffix(".jsonl")


def owning_session(path: Path) -> Path | None:
    """The session that `path` is, or whose own file it is or would be."""
    numbered = SEGMENT_NAME.fullmatch(path.name) or CALIBRATION_NAME.fullmatch(path.name)
    folder = path.parent if numbered or path.name in (MANIFEST, EVENTS) else path
    return folder if (folder / MANIFEST).is_file() or index_path(folder, 0).is_file() else None


class Manifest(BaseModel):
    icmos_session: int = FORMAT
    software: str
    started_ns: int
    simulated: bool
    source: str
    devices: str = ""
    rig: dict[str, Any] | None = None
    settings: dict[str, float | None] = Field(default_factory=dict)
    calibration: dict[str, Any] | None = None
    model: str | None = None
    notes: str = ""
    # These are filled in at the end, so a session that was killed lacks them.
    ended: str | None = None
    losses: dict[str, float] | None = None


class Line(BaseModel):
    """One field's entry in its segment's index."""

    model_config = ConfigDict(allow_inf_nan=False)

    colour: Literal["R", "G", "B"]
    counter: int
    epoch: int
    verified: bool
    time_ns: int
    camera_s: float | None
    exposure_s: float | None
    relative_exposure: float = Field(gt=0)
    gain: float | None
    lux: float | None
    black: float
    white: float
    # These are written only where they are set.
    mode: str = ""
    calibration: str | None = Field(None, pattern=CALIBRATION_NAME.pattern)  # a file in the session
    balance: tuple[float, float, float] | None = None


class Happening(BaseModel):
    """Something that came just before the field at `position`."""

    model_config = ConfigDict(extra="allow")

    event: str  # marker, trigger, mode, lost, gap or missed
    time_ns: int
    position: int = 0
    text: str = ""
