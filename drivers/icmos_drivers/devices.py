"""What every camera, filter and lamp must offer. Failures raise `RigError`."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from icmos_drivers.field import Colour, Levels


class Camera(Protocol):
    levels: Levels

    def trigger(self) -> None:
        """Discard any frame that is waiting, and start one exposure."""

    def fetch(self, timeout_s: float) -> NDArray[np.uint16] | None:
        """Return a copy of the next frame, or None if none arrives in time."""

    def close(self) -> None:
        """Release the device. It may be called twice."""


class ColourFilter(Protocol):
    settle_s: float  # from `select` returning until the light has the new colour

    def select(self, colour: Colour) -> None:
        """Return once the filter has confirmed the command."""

    def close(self) -> None:
        """Release the device. It may be called twice."""


class Lamp(Protocol):
    lux_levels: tuple[float, ...]
    lux: float  # may be set from any thread
