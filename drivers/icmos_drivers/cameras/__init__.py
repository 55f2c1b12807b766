"""Cameras, through GenICam."""

from collections.abc import Iterator
from contextlib import contextmanager

from icmos_drivers.errors import RigError


@contextmanager
def needing_genicam() -> Iterator[None]:
    """For the import of any module here that uses harvesters, which not every computer can have."""
    try:
        yield
    except ImportError as error:
        raise RigError(
            f"The GenICam driver is not installed ({error}). Its `genicam` package is made only "
            "for Python 3.11 to 3.14, on Linux, on Windows for x86-64 and on Macs with Apple "
            "silicon. Install icmos with such a Python; all but the camera works without it."
        ) from error
