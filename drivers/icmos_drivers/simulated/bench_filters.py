"""Each simulated controller, with the rig-file section that drives it."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from icmos_drivers.config import FilterConfig
from icmos_drivers.field import Colour
from icmos_drivers.simulated import controllers
from icmos_drivers.simulated.optics import Optics

_WAVELENGTHS = {"wavelengths_nm": [610, 540, 460]}
# The voltages and commands are made up, and must never be sent to a real device.
_SECTIONS: dict[str, dict[str, Any]] = {
    "varispec": _WAVELENGTHS,
    "kurios": _WAVELENGTHS,
    "meadowlark": {"model": "D3040", "channels": [1, 2], "volts": [[2, 4], [4, 8], [8, 2]]},
    "generic": {
        "baud": 9600,
        "terminator": "\r",
        "commands": ["RED", "GREEN", "BLUE"],
        "replies": "OK",
    },
}
_COUNTS: dict[tuple[int, ...], Colour] = {
    (13107, 26214, 0, 0): Colour.RED,
    (26214, 52428, 0, 0): Colour.GREEN,
    (52428, 13107, 0, 0): Colour.BLUE,
}
_MILLIVOLTS = {
    tuple(round(count / 6.5535) for count in counts): colour for counts, colour in _COUNTS.items()
}
KINDS = tuple(_SECTIONS)


def simulated_controller(
    kind: str, optics: Optics, port: Path, **keys: object
) -> tuple[controllers.Controller, FilterConfig]:
    """`keys` add to the section, or replace its values."""
    section = {
        "kind": kind,
        "port": str(port),
        "settle_ms": 1e3 * optics.settle_s,
        **_SECTIONS[kind],
        **keys,
    }
    config: FilterConfig = TypeAdapter(FilterConfig).validate_python(section)
    match kind:
        case "varispec":
            return controllers.VarispecController(optics), config
        case "kurios":
            return controllers.KuriosController(optics), config
        case "meadowlark" if section["model"] == "D5020":
            return controllers.D5020Controller(optics, _MILLIVOLTS), config
        case "meadowlark":
            return controllers.MeadowlarkController(optics, _COUNTS), config
    return controllers.GenericController(optics), config
