"""Finds the camera and filter drivers that other packages offer through entry points."""

from importlib.metadata import entry_points
from typing import Any, Literal

from icmos_drivers.errors import RigError

Role = Literal["camera", "filter"]


def installed_kinds(role: Role) -> list[str]:
    return sorted(entry_points(group=f"icmos.{role}s").names)


def load_driver(role: Role, kind: str) -> Any:
    """A class, whose `Settings` describes its section of the rig file."""
    try:
        return entry_points(group=f"icmos.{role}s")[kind].load()
    except Exception as error:
        raise RigError(f"the {role} driver '{kind}' cannot be loaded: {error}") from error
