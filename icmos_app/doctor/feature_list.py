"""Lists a camera's features, as they would be written under `[camera.features]`."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

import tomlkit

from icmos_drivers.cameras import needing_genicam
from icmos_drivers.errors import RigError

if TYPE_CHECKING:
    from icmos_drivers.cameras.feature_table import Feature

LINE_LENGTH = 100


def feature_list(cti: Path, serial: str | None, every: bool) -> str:
    """Without `every`, just the basic settings, in a few lines."""
    try:
        with needing_genicam():
            from icmos_drivers.cameras.genicam import features_of
        name, features = features_of(cti, serial)
    except RigError as error:
        return f"Features: {error}"
    if every:
        lines = [
            f"  {_setting(feature)}  # {feature.takes if feature.writable else 'read only'}"
            for feature in features
        ]
        return "\n".join([f"Features of {name}:", *lines])
    basic = ", ".join(
        _setting(feature, "=")
        for feature in features
        if feature.basic and feature.writable and feature.value is not None
    )
    lines = textwrap.wrap(basic, LINE_LENGTH, initial_indent="  ", subsequent_indent="  ")
    return "\n".join([f"Basic features of {name} (--features lists all {len(features)}):", *lines])


def _setting(feature: "Feature", equals: str = " = ") -> str:
    if feature.value is None:
        return feature.name
    return f"{feature.name}{equals}{tomlkit.item(feature.value).as_string()}"
