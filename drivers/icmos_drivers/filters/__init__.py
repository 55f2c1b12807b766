"""Colour filters on a serial port."""

from icmos_drivers.clock import Clock
from icmos_drivers.config import FilterConfig, FilterSection
from icmos_drivers.devices import ColourFilter
from icmos_drivers.filters.base import SerialFilter
from icmos_drivers.filters.generic import GenericFilter
from icmos_drivers.filters.kurios import Kurios
from icmos_drivers.filters.meadowlark import Meadowlark
from icmos_drivers.filters.varispec import Varispec
from icmos_drivers.plugins import load_driver

_DRIVERS: dict[str, type[SerialFilter]] = {
    "generic": GenericFilter,
    "kurios": Kurios,
    "meadowlark": Meadowlark,
    "varispec": Varispec,
}


def open_filter(config: FilterConfig | FilterSection, clock: Clock) -> ColourFilter:
    if isinstance(config, FilterSection):
        others: ColourFilter = load_driver("filter", config.kind)(config, clock)
        return others
    return _DRIVERS[config.kind](config, clock)
