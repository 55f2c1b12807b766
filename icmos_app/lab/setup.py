"""The lab file: a rig's modes, regions and calibration, as TOML that a person may edit."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, ValidationError, model_validator

from icmos_app.errors import InputError
from icmos_app.files.output import new_file
from icmos_app.lab.calibration_file import Balance
from icmos_app.lab.metrics import Region
from icmos_app.lab.regions import MOST_REGIONS, Area
from icmos_drivers.config import Milliseconds, Section
from icmos_drivers.toml_file import read_toml

MOST_MODES, LONGEST_NAME = 30, 60
DIMMEST_LUX, BRIGHTEST_LUX = 1e-7, 1e5
PAPERS_LUX = (5e-2, 1e-2, 5e-3, 1e-3)
Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_NAME)
]
Count = Annotated[int, Field(ge=0)]
Length = Annotated[int, Field(ge=1)]


class Mode(Section):
    """An illuminant test mode. What it leaves out is the rig's own."""

    name: Name
    lux: Annotated[float, Field(ge=DIMMEST_LUX, le=BRIGHTEST_LUX)]
    exposure_ms: Milliseconds | None = None
    gain: float | None = None
    calibration: str | None = None
    white_balance: Balance | None = None


PAPERS_MODES = tuple(Mode(name=f"D65 {lux:g} lx", lux=lux) for lux in PAPERS_LUX)


class SavedArea(Section):
    name: Name
    box: tuple[Count, Count, Length, Length]
    patch: Annotated[int, Field(ge=1, le=24)] | None = None
    edge: bool = False


class Setup(Section):
    version: Literal[1]
    calibration: str | None = None  # a path from this file's folder, or "" for none
    tube_gain: str = ""
    notes: str = ""
    mode: Annotated[tuple[Mode, ...], Field(max_length=MOST_MODES)] = ()
    region: Annotated[tuple[SavedArea, ...], Field(max_length=MOST_REGIONS)] | None = None

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        for names in ([m.name for m in self.mode], [r.name for r in self.region or ()]):
            if twice := next((name for name in names if names.count(name) > 1), None):
                raise ValueError(f"the name '{twice}' is used twice")
        return self

    @property
    def modes(self) -> list[Mode]:
        """The paper's four, each unless one of the same name replaces it, and then the rest."""
        return list({mode.name: mode for mode in (*PAPERS_MODES, *self.mode)}.values())

    @property
    def areas(self) -> tuple[Area, ...] | None:
        if self.region is None:
            return None
        return tuple(Area(r.name, Region(*r.box), r.patch, r.edge) for r in self.region)

    def changed(self, **changes: Any) -> "Setup":
        try:
            return Setup.model_validate({**dict(self), **changes})
        except ValidationError as error:
            raise InputError(f"That cannot be saved: {_complaint(error)}.") from None

    def with_areas(self, areas: Sequence[Area]) -> "Setup":
        return self.changed(
            region=[{"name": a.name, "box": a.box, "patch": a.patch, "edge": a.edge} for a in areas]
        )


BLANK = Setup(version=1)


def read_setup(path: Path) -> Setup:
    table = {"version": 1, **read_toml(path, "lab file")}
    if isinstance(table["version"], int) and table["version"] > 1:
        raise InputError(f"{path} has lab format {table['version']}; it needs a newer icmos.")
    try:
        return Setup.model_validate(table)
    except ValidationError as error:
        raise InputError(f"In the lab file {path}: {_complaint(error)}.") from error


def read_regions(path: Path) -> tuple[Area, ...]:
    if areas := read_setup(path).areas:
        return areas
    raise InputError(f"{path} holds no regions.")


def write_setup(path: Path, setup: Setup) -> None:
    """What has not changed stays as it was typed, with its comments."""
    import tomlkit

    document = tomlkit.parse(path.read_text("utf-8-sig") if path.exists() else "")
    content = setup.model_dump(mode="json", exclude_defaults=True)
    for key in [key for key in document if key not in content]:
        del document[key]
    document.update({key: value for key, value in content.items() if document.get(key) != value})
    path.parent.mkdir(parents=True, exist_ok=True)
    with new_file(path, force=True) as scratch:
        scratch.write_text(tomlkit.dumps(document), "utf-8")


def _complaint(error: ValidationError) -> str:
    first = error.errors()[0]
    place = " ".join(str(part + 1 if isinstance(part, int) else part) for part in first["loc"])
    text = "there is no such key" if first["type"] == "extra_forbidden" else first["msg"]
    return f"{place}: {text.removeprefix('Value error, ')}".removeprefix(": ")
