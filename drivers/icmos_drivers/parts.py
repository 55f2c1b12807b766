"""What a rig is made of."""

from collections.abc import Callable
from dataclasses import dataclass

from icmos_drivers.clock import Clock
from icmos_drivers.config import RigConfig, Timing
from icmos_drivers.devices import Camera, ColourFilter, Lamp, Subject
from icmos_drivers.filters import open_filter
from icmos_drivers.lamp import SerialLamp


@dataclass(frozen=True, slots=True)
class Parts:
    """How to open a rig's devices, again and again."""

    timing: Timing
    open_camera: Callable[[], Camera]
    open_filter: Callable[[Clock], ColourFilter] | None
    settle_s: float
    lamp: Lamp | None = None
    show: Callable[[Subject], None] | None = None  # a simulator needs no person to cap its lens

    @classmethod
    def of(cls, config: RigConfig) -> "Parts":
        from icmos_drivers.cameras.genicam import (
            GenicamCamera,
        )  # its native libraries are slow to load

        camera, colour_filter = config.camera, config.filter
        lamp = SerialLamp(config.lamp) if config.lamp else None
        if colour_filter is None:
            return cls(camera, lambda: GenicamCamera(camera), None, 0, lamp)
        return cls(
            camera,
            lambda: GenicamCamera(camera),
            lambda clock: open_filter(colour_filter, clock),
            colour_filter.settle_ms / 1e3,
            lamp,
        )
