"""GenTL producers: the `.cti` libraries through which each maker's cameras are reached."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from icmos_drivers.errors import RigError

with warnings.catch_warnings():  # importing it switches on warnings for the whole process
    from harvesters.core import Harvester

_LOG = logging.getLogger("icmos.harvesters")  # it would print each error before raising it
_LOG.addHandler(logging.NullHandler())


def installed_producers() -> list[Path]:
    """The files in the folders that makers' installers register. None of them is loaded."""
    folders = filter(None, os.environ.get("GENICAM_GENTL64_PATH", "").split(os.pathsep))
    return sorted({path for folder in folders for path in Path(folder).glob("*.cti")})


@contextmanager
def loaded_producer(cti: Path) -> Iterator[Any]:
    """A new `Harvester` each time, because one that has lost a camera never finds it again."""
    if not cti.is_file():
        raise RigError(
            f"The camera's producer {str(cti)!r} does not exist. Install the maker's GenTL "
            "producer, and check camera.cti; `icmos doctor` lists the installed ones."
        )
    harvester = Harvester(logger=_LOG)
    try:
        try:
            harvester.add_file(str(cti), check_validity=True)
            with _native_messages_hidden():
                harvester.update()
        except Exception as error:
            raise RigError(f"The camera's producer {cti} does not load: {error}") from error
        yield harvester
    finally:
        _each_regardless(harvester.reset, lambda: [p.close() for p in harvester._producers])


@contextmanager
def _native_messages_hidden() -> Iterator[None]:
    """The GenTL library lists, on standard error, each optional call that a producer lacks."""
    with ExitStack() as restore:
        with suppress(OSError):  # a program with no console has no standard error
            kept = os.dup(2)
            restore.callback(os.close, kept)
            restore.callback(os.dup2, kept, 2)
            os.dup2(restore.enter_context(TemporaryFile()).fileno(), 2)
        yield


def release_acquirer(acquirer: Any) -> None:
    """Let go of a camera, even an unplugged one.

    harvesters gives up at the first step that raises, which leaves the producer open and the camera
    unreachable until the program ends. Only its private steps get past that, so it is pinned.
    """
    _each_regardless(acquirer._finalizer)
    if acquirer.is_valid():
        _each_regardless(acquirer._release_data_streams, acquirer._release_remote_device)
        acquirer._is_valid = False


def _each_regardless(*steps: Callable[[], object]) -> None:
    for step in steps:
        with suppress(Exception):
            step()


def cameras_of(harvester: Any) -> list[tuple[str, str]]:
    """Each camera's serial number and model, in the producer's order."""
    listed = (device.property_dict for device in harvester.device_info_list)
    return [
        (camera.get("serial_number") or "", camera.get("model") or "camera") for camera in listed
    ]
