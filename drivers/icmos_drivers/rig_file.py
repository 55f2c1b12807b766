"""Reads a rig file, and words its mistakes for the person who typed it."""

import difflib
import tomllib
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from icmos_drivers.config import (
    FilterConfig,
    GenicamConfig,
    LampConfig,
    RigConfig,
    Section,
    spelling,
)
from icmos_drivers.errors import RigError

LARGEST_BYTES = 100_000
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
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_BYTES + 1)
        if len(content) > LARGEST_BYTES:
            raise RigError("it is over 100 kB, which is too large for a rig file")
        config = RigConfig.model_validate(_plain_keys(tomllib.loads(content.decode("utf-8-sig"))))
    except OSError as error:
        raise RigError(f"Cannot read the rig file {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise RigError(f"The rig file {path} is not UTF-8 text; save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise RigError(
            f"The rig file {path} is not valid TOML: {error}. Text needs straight quotes, "
            "a Windows path single quotes, and a decimal a point."
        ) from error
    except ValidationError as error:
        raise RigError(f"In the rig file {path}: {_word_all(error.errors())}.") from error
    except RigError as error:
        raise RigError(f"In the rig file {path}: {error}.") from error
    cti = path.absolute().parent / config.camera.cti.expanduser()
    return config.model_copy(update={"camera": config.camera.model_copy(update={"cti": cti})})


def _plain_keys(table: dict[str, Any]) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for key, value in table.items():
        name = spelling(key).replace("-", "_")
        if name in plain:
            raise RigError(f"{name} is given twice")
        plain[name] = _plain_keys(value) if isinstance(value, dict) else value
    return plain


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
            return f"{key}.kind must be one of {', '.join(FILTERS)}"
        case "too_short" | "too_long" if not key.endswith("channels"):
            return f"{key} needs three values: red, green and blue"
        case "model_type" | "model_attributes_type":
            return f"{key} must be one section, headed [{key}]"
        case "tuple_type":
            return f"{key} must be a list, in square brackets"
        case "extra_forbidden":
            *outer, name = map(str, error["loc"])
            section = SECTIONS[outer[-1] if outer else ""]
            close = difflib.get_close_matches(name, section.model_fields, 1)
            hint = f" (did you mean {close[0]}?)" if close else ""
            return (
                f"{key} is not a key{hint}, and the keys here are {', '.join(section.model_fields)}"
            )
        case "value_error":
            return f"{key}: {error['ctx']['error']}".removeprefix(": ")
    return f"{key} {error['msg'].removeprefix('Input ')}, not {error['input']!r}"
