"""Reads a rig file, and words its mistakes for the person who typed it."""

import difflib
import os
from pathlib import Path
from typing import get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from icmos_drivers.config import (
    FilterConfig,
    GenicamConfig,
    LampConfig,
    RigConfig,
    Section,
)
from icmos_drivers.errors import RigError
from icmos_drivers.plugins import installed_kinds
from icmos_drivers.toml_file import read_toml

FILTERS: dict[str, type[Section]] = {
    get_args(config.model_fields["kind"].annotation)[0]: config for config in get_args(FilterConfig)
}
SECTIONS: dict[str, type[Section]] = {
    "": RigConfig,
    "camera": GenicamConfig,
    "lamp": LampConfig,
    **FILTERS,
}


def read_rig_file(path: Path) -> RigConfig:
    table = read_toml(path, "rig file", as_typed="features")
    try:
        config = RigConfig.model_validate(table)
    except ValidationError as error:
        raise RigError(f"In the rig file {path}: {_word_all(error.errors())}.") from error
    except RigError as error:
        raise RigError(f"In the rig file {path}: {error}.") from error
    if not isinstance(config.camera, GenicamConfig):
        return config
    # Unlike Path's, this expanduser leaves the name of an unknown user as it is.
    cti = path.absolute().parent / os.path.expanduser(config.camera.cti)  # noqa: PTH111
    return config.model_copy(update={"camera": config.camera.model_copy(update={"cti": cti})})


def _word_all(errors: list[ErrorDetails]) -> str:
    """One complaint for each key: a list with a bad item is not also too short."""
    complaints: dict[str, str] = {}
    for error in errors:
        key = ".".join(
            part for part in error["loc"] if isinstance(part, str) and part not in FILTERS
        )
        complaints.setdefault(key, _word(key, error))
    return "; ".join(complaints.values())


def _word(key: str, error: ErrorDetails) -> str:
    match error["type"]:
        case "missing":
            return f"{key} is missing"
        case "union_tag_not_found" | "union_tag_invalid":
            return f"{key}.kind must be one of {', '.join([*FILTERS, *installed_kinds('filter')])}"
        case "too_short" | "too_long" if not key.endswith("channels"):
            return f"{key} needs three values: red, green and blue"
        case "model_type" | "model_attributes_type":
            return f"{key} must be one section, headed [{key}]"
        case "tuple_type":
            return f"{key} must be a list, in square brackets"
        case "extra_forbidden":
            *outer, name = map(str, error["loc"])
            section = SECTIONS.get(outer[-1] if outer else "")
            if section is None:  # another package's
                return f"{key} is not a key"
            close = difflib.get_close_matches(name, section.model_fields, 1)
            hint = f" (did you mean {close[0]}?)" if close else ""
            return (
                f"{key} is not a key{hint}, and the keys here are {', '.join(section.model_fields)}"
            )
        case "value_error":
            return f"{key}: {error['ctx']['error']}".removeprefix(": ")
    return f"{key} {error['msg'].removeprefix('Input ')}, not {error['input']!r}"
