"""What a rig is made of."""

from collections.abc import Callable
from dataclasses import dataclass

from icmos_drivers.clock import Clock
from icmos_drivers.config import RigConfig, Timing
from icmos_drivers.devices import Camera, ColourFilter, Lamp
from icmos_drivers.filters import open_filter


@dataclass(frozen=True, slots=True)
class Parts:
    """How to open a rig's devices, again and again."""

    timing: Timing
    open_camera: Callable[[], Camera]
    open_filter: Callable[[Clock], ColourFilter] | None
    settle_s: float
    lamp: Lamp | None = None

    @classmethod
    def of(cls, config: RigConfig) -> "Parts":
        from icmos_drivers.cameras.genicam import (
            GenicamCamera,
        )  # its native libraries are slow to load

        camera, colour_filter = config.camera, config.filter
        if colour_filter is None:
            return cls(camera, lambda: GenicamCamera(camera), None, 0)
        return cls(
            camera,
            lambda: GenicamCamera(camera),
            lambda clock: open_filter(colour_filter, clock),
            colour_filter.settle_ms / 1e3,
        )
