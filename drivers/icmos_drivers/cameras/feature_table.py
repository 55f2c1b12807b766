"""The features that a rig file sets by name, and the list of those that it could."""

import difflib
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from genicam import genapi

from icmos_drivers.config import FeatureTable, FeatureValue
from icmos_drivers.errors import RigError

COMMAND_S, COMMAND_POLL_S = 10.0, 0.01
FLOAT_TOLERANCE = 0.01
_SETTINGS = (genapi.IBoolean, genapi.IInteger, genapi.IFloat, genapi.IEnumeration, genapi.IString)


@dataclass(frozen=True, slots=True)
class Feature:
    name: str
    value: FeatureValue | None  # None for a command, and where it cannot be read
    takes: str  # in words
    writable: bool
    basic: bool  # its maker shows it to beginners


class NamedFeatures:
    def __init__(self, node_maps: Sequence[Any]) -> None:
        """The camera's own comes first. A grabber card keeps its features in the others."""
        self._nodes: dict[str, Any] = {}
        for node in (node for node_map in node_maps for node in node_map.nodes):
            if isinstance(node, (*_SETTINGS, genapi.ICommand)):
                self._nodes.setdefault(node.node.name, node)
        self._kept: dict[str, FeatureValue] = {}

    def describe(self) -> list[Feature]:
        return [
            feature
            for node in self._nodes.values()
            if node.node.is_feature() and (feature := _describe(node))
        ]

    def apply(self, tables: Sequence[FeatureTable]) -> None:
        """Set each in its turn, and read it back."""
        for typed, value in (item for table in tables for item in table.items()):
            name = self._name_for(typed)
            node, key = self._nodes[name], f"camera.features.{name}"
            try:
                if isinstance(node, genapi.ICommand):
                    _execute(node, value, key)
                    self._kept.clear()  # a command, such as loading a user set, may change any
                    continue
                self._kept[name] = _set(node, value, key)
            except genapi.GenericException as error:
                detail = " ".join(str(error).split())
                raise RigError(f"The camera refuses {key} = {value!r} ({detail}).") from error

    def check_kept(self) -> None:
        """Once all else is set. What a selector governs was read back while it was selected."""
        for name, value in self._kept.items():
            node = self._nodes[name]
            governed = node.node.is_selector() or node.node.selecting_features
            if not governed and genapi.is_readable(node) and not _same(node.value, value):
                raise RigError(
                    f"camera.features.{name} does not stay at {value!r}, but becomes "
                    f"{node.value!r}. A later feature or another key changes it, or icmos needs "
                    "it so for true colours: move it down, or remove it."
                )

    def _name_for(self, typed: str) -> str:
        if (name := _spelled_as(typed, self._nodes)) is not None:
            return name
        close = difflib.get_close_matches(typed, self._nodes, 1)
        hint = f" (did you mean {close[0]}?)" if close else ""
        raise RigError(
            f"The camera has no feature {typed!r}{hint}; change camera.features. "
            "`icmos doctor --features` lists those that it has."
        )


def _spelled_as(typed: str, names: Sequence[str] | Mapping[str, Any]) -> str | None:
    if typed in names:
        return typed
    return next((name for name in names if name.lower() == typed.strip().lower()), None)


def _execute(node: Any, value: FeatureValue, key: str) -> None:
    if value is not True:
        raise RigError(f"{key} is a command: give it the value true, or remove it.")
    node.execute()
    deadline = time.perf_counter() + COMMAND_S
    while not node.is_done():
        if time.perf_counter() > deadline:
            raise RigError(f"The camera has not finished {key} after {COMMAND_S:g} s.")
        time.sleep(COMMAND_POLL_S)


def _set(node: Any, value: FeatureValue, key: str) -> FeatureValue:
    if not genapi.is_available(node):
        raise RigError(
            f"The camera does not offer {key} at that point; a feature that it depends "
            "on may have to come first."
        )
    wanted = _fitted(node, value)
    if wanted is None:
        raise RigError(f"The camera takes {_takes(node)} for {key}, not {value!r}.")
    if genapi.is_writable(node):
        node.value = wanted
    if genapi.is_readable(node) and not _same(node.value, wanted):
        raise RigError(f"The camera keeps {node.value!r} for {key}, and will not take {value!r}.")
    return wanted


def _fitted(node: Any, value: FeatureValue) -> FeatureValue | None:
    """As the node's own type, if it can take it."""
    if isinstance(node, genapi.IBoolean):
        return bool(value) if value in (True, False) else None
    if isinstance(node, genapi.IEnumeration):
        return _spelled_as(str(value), node.symbolics)
    if isinstance(node, genapi.IString):
        return value if isinstance(value, str) else None
    if isinstance(value, str | bool) or not node.min <= value <= node.max:
        return None
    if isinstance(node, genapi.IFloat):
        return float(value)
    return None if (value - node.min) % node.inc else int(value)


def _same(found: FeatureValue, wanted: FeatureValue) -> bool:
    if isinstance(found, float) and isinstance(wanted, float):
        return math.isclose(found, wanted, rel_tol=FLOAT_TOLERANCE, abs_tol=1e-6)
    return found == wanted


def _takes(node: Any) -> str:
    if isinstance(node, genapi.IEnumeration):
        return f"one of {', '.join(node.symbolics)}"
    if isinstance(node, genapi.IInteger):
        return f"{node.min} to {node.max}" + (f" in steps of {node.inc}" if node.inc > 1 else "")
    if isinstance(node, genapi.IFloat):
        return f"{node.min:g} to {node.max:g}"
    if isinstance(node, genapi.ICommand):
        return "true, to run it"
    return "true or false" if isinstance(node, genapi.IBoolean) else "a text"


def _describe(node: Any) -> Feature | None:
    try:
        if not genapi.is_available(node):
            return None
        value = node.value if isinstance(node, _SETTINGS) and genapi.is_readable(node) else None
        basic = node.node.visibility == genapi.EVisibility.Beginner
        return Feature(node.node.name, value, _takes(node), genapi.is_writable(node), basic)
    except genapi.GenericException:  # such as a chunk's, with no frame to read it from
        return None
