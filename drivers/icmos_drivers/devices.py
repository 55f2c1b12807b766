"""What every camera, filter and lamp must offer. Failures raise `RigError`, and nothing else."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from icmos_drivers.field import Colour


@dataclass(frozen=True, slots=True)
class Frame:
    """One picture from a camera, which knows nothing of colour."""

    pixels: NDArray[np.uint16]  # (height, width); our own copy
    bits: int
    number: int | None  # good for noticing a loss, and never for telling the colour
    camera_s: float | None  # on the camera's own clock


@dataclass(frozen=True, slots=True)
class Control:
    """A camera setting, as read back, and its limits."""

    value: float
    lowest: float
    highest: float


class Camera(Protocol):
    name: str
    notices: list[str]  # settings that it could not honour, but can work without
    exposure_s: Control | None  # None where the camera has no such setting
    gain: Control | None

    def set_exposure(self, seconds: float) -> None: ...

    def set_gain(self, gain: float) -> None: ...

    def start(self) -> None: ...

    def stop(self) -> None:
        """Stop the stream, if it runs, and drop every frame that is waiting."""

    def trigger(self) -> None: ...

    def fetch(self, timeout_s: float) -> Frame | None:
        """Return the oldest whole frame. None means that, at the deadline, none was waiting."""

    def close(self) -> None:
        """Release the device. It never fails, and may be called twice."""


class PacedCamera(Camera, Protocol):
    """A camera that also knows the rate at which it runs free. A driver need not offer this."""

    frame_rate: Control | None  # in Hz; its two limits are equal where it cannot be set

    def set_frame_rate(self, hz: float) -> None:
        """It is called only while the stream is stopped."""


class ColourFilter(Protocol):
    name: str
    confirms: bool  # whether the device answers commands

    def select(self, colour: Colour) -> float:
        """Tune and confirm. Return when, on the rig's clock, the light will have settled."""

    def close(self) -> None:
        """Release the device. It never fails, and may be called twice."""


@runtime_checkable
class SequencingFilter(ColourFilter, Protocol):
    """A filter that can also step through the colours on pulses from the camera."""

    def arm(self) -> float:
        """Stand on red and obey pulses. Return the time when the light will have settled."""

    def position(self) -> Colour: ...


class Lamp(Protocol):
    lux: float | None  # None where it is not known
    settle_s: float

    def offers(self, lux: float) -> bool: ...

    def set_lux(self, lux: float) -> None:
        """Take a level that it offers."""

    def close(self) -> None:
        """Release the device. It never fails, and `set_lux` opens it again."""


class Subject(Enum):
    """What a calibration needs in front of the lens."""

    SCENE = auto()
    CAP = auto()
    WHITE_CARD = auto()
