"""Lists what a rig could be made of. It sends nothing to any serial port."""

from dataclasses import dataclass
from pathlib import Path

from serial.tools.list_ports import comports

from icmos_drivers.cameras import needing_genicam
from icmos_drivers.errors import RigError


@dataclass(frozen=True, slots=True)
class Producer:
    path: Path
    cameras: list[tuple[str, str]]  # serial number and model
    trouble: str = ""


@dataclass(frozen=True, slots=True)
class Survey:
    ports: dict[str, str]  # name and description
    producers: list[Producer]
    no_driver: str = ""  # why no producer can be asked


def take_survey(also: list[Path]) -> Survey:
    """`also` names producers that no installer has registered."""
    ports = {port.device: port.description for port in sorted(comports(), key=lambda p: p.device)}
    try:
        with needing_genicam():
            from icmos_drivers.cameras.producers import installed_producers
    except RigError as error:
        return Survey(ports, [], str(error))
    paths = dict.fromkeys(path.resolve() for path in (*also, *installed_producers()))
    return Survey(ports, [_ask(path) for path in paths])


def _ask(path: Path) -> Producer:
    from icmos_drivers.cameras.producers import cameras_of, loaded_producer

    try:
        with loaded_producer(path) as harvester:
            return Producer(path, cameras_of(harvester))
    except RigError as error:
        return Producer(path, [], str(error))
