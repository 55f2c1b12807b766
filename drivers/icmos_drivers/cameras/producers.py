"""GenTL producers: the `.cti` libraries through which each maker's cameras are reached."""

import logging
import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from icmos_drivers.errors import RigError

with warnings.catch_warnings():  # importing it switches on warnings for the whole process
    from genicam import genapi, gentl
    from harvesters.core import Harvester

GENICAM_ERRORS = (genapi.GenericException, gentl.GenericException)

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
            # Its own check of the file ignores PATH on Windows, and so refuses good producers.
            harvester.add_file(str(cti))
            with _native_messages_hidden():
                harvester.update()
                if not harvester._producers:  # it only logs why, so fail again to find out
                    gentl.GenTLProducer.create_producer().open(str(cti))
        except Exception as error:
            raise RigError(
                f"The camera's producer {cti} does not load: {one_line(error)}"
            ) from error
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


def one_line(error: Exception) -> str:
    return " ".join(str(error).split())


def cameras_of(harvester: Any) -> list[tuple[str, str]]:
    """Each camera's serial number and model, once, in the producer's order."""
    return [(serial, model) for serial, model, _ in _listings(harvester)]


def _listings(harvester: Any) -> dict[tuple[str, str, str], list[int]]:
    """A producer lists a camera once for each interface that reaches it."""
    places: dict[tuple[str, str, str], list[int]] = {}
    for index, device in enumerate(harvester.device_info_list):
        about = device.property_dict
        serial, model = about.get("serial_number") or "", about.get("model") or "camera"
        places.setdefault((serial, model, "" if serial else about["id_"]), []).append(index)
    return places


@contextmanager
def opened_camera(cti: Path, serial: str | None) -> Iterator[tuple[str, Any]]:
    """The camera's name, and its `ImageAcquirer`."""
    with loaded_producer(cti) as harvester:
        listings = _listings(harvester)
        chosen = [camera for camera in listings if serial in (None, camera[0])]
        if not chosen or (serial is None and len(chosen) > 1):
            listed = ", ".join(f"{number} ({model})" for number, model, _ in listings) or "none"
            raise RigError(
                f"Cannot {'choose' if chosen else 'find'} the camera {serial or ''} among "
                f"those that {cti.name} sees: {listed}. "
                "Check its cable and its power, and camera.serial."
            )
        places = [(f"{one[1]} {one[0]}", index) for one in chosen for index in listings[one]]
        name, acquirer = _first_to_open(harvester, places)
        try:
            _keep_first_stream(acquirer)
            yield name, acquirer
        finally:
            release_acquirer(acquirer)


def _first_to_open(harvester: Any, places: list[tuple[str, int]]) -> tuple[str, Any]:
    for name, index in places:
        try:
            with _keeping_ctrl_c():
                return name, harvester.create(index)
        except GENICAM_ERRORS as error:
            failure = error
    raise RigError(
        f"The camera {name} cannot be opened ({one_line(failure)}). "
        "Check that no other program is using it."
    ) from failure


def _keep_first_stream(acquirer: Any) -> None:
    """The picture is on the first. harvesters would run them all, and mix their buffers up."""
    while len(acquirer._data_streams) > 1:
        stream = acquirer._data_streams.pop()
        del acquirer._new_buffer_event_monitor_dict[stream]
        _each_regardless(stream.close)


def new_buffer_events(acquirer: Any) -> Any:
    (monitor,) = acquirer._new_buffer_event_monitor_dict.values()
    return monitor


def node_maps(acquirer: Any) -> list[Any]:
    modules = (acquirer.remote_device, acquirer.device, *acquirer.data_streams, acquirer.interface)
    return [module.node_map for module in modules if module.node_map is not None]


@contextmanager
def _keeping_ctrl_c() -> Iterator[None]:
    """On the main thread harvesters installs a handler that frees the camera in mid-fetch."""
    ours = signal.getsignal(signal.SIGINT)
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, ours)
