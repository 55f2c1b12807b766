"""Colour filters on a serial port."""

from icmos_drivers.clock import Clock
from icmos_drivers.config import FilterConfig
from icmos_drivers.filters.base import SerialFilter
from icmos_drivers.filters.generic import GenericFilter
from icmos_drivers.filters.kurios import Kurios
from icmos_drivers.filters.meadowlark import Meadowlark
from icmos_drivers.filters.varispec import Varispec

_DRIVERS: dict[str, type[SerialFilter]] = {
    "generic": GenericFilter,
    "kurios": Kurios,
    "meadowlark": Meadowlark,
    "varispec": Varispec,
}


def open_filter(config: FilterConfig, clock: Clock) -> SerialFilter:
    return _DRIVERS[config.kind](config, clock)
