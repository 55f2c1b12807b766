"""Reads a TOML file that a person typed: a rig file, a lab file or a recipe."""

import re
import tomllib
from pathlib import Path
from typing import Any

from icmos_drivers.errors import RigError

LARGEST_BYTES = 1_000_000


def read_toml(path: Path, kind: str, as_typed: str = "") -> dict[str, Any]:
    """Keys come back in lower case, with underscores for hyphens and spaces.

    Those in a table named `as_typed` are another maker's names, and stay as they are.
    """
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_BYTES + 1)
        if len(content) > LARGEST_BYTES:
            raise RigError(f"{path} is over 1 MB, which is too large for a {kind}.")
        return dict(_plain_keys(tomllib.loads(content.decode("utf-8-sig")), as_typed))
    except OSError as error:
        raise RigError(f"Cannot read the {kind} {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise RigError(f"The {kind} {path} is not UTF-8 text; save it as UTF-8.") from error
    except KeyError as error:
        raise RigError(f"In the {kind} {path}: {error.args[0]} is given twice.") from error
    except (ValueError, RecursionError) as error:
        raise RigError(
            f"The {kind} {path} is not valid TOML: {error}. Text needs straight quotes, "
            "a Windows path single quotes, and a decimal a point."
        ) from error


def _plain_keys(value: Any, as_typed: str) -> Any:
    if isinstance(value, list):
        return [_plain_keys(item, as_typed) for item in value]
    if not isinstance(value, dict):
        return value
    plain: dict[str, Any] = {}
    for key, inner in value.items():
        if (name := re.sub(r"[\s_-]+", "_", key.strip().lower())) in plain:
            raise KeyError(name)
        plain[name] = inner if as_typed and name == as_typed else _plain_keys(inner, as_typed)
    return plain
