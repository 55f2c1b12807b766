"""What a rig is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from icmos_drivers.cameras import needing_genicam
from icmos_drivers.clock import Clock
from icmos_drivers.config import CameraSection, GenicamConfig, RigConfig, Timing
from icmos_drivers.devices import Camera, ColourFilter, Lamp, Subject
from icmos_drivers.filters import open_filter
from icmos_drivers.lamp import SerialLamp
from icmos_drivers.plugins import load_driver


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
        camera, colour_filter = config.camera, config.filter
        open_camera = partial(_camera_driver(camera), camera)
        lamp = SerialLamp(config.lamp) if config.lamp else None
        if colour_filter is None:
            return cls(camera, open_camera, None, 0, lamp)
        settle_s = colour_filter.settle_ms / 1e3
        return cls(camera, open_camera, partial(open_filter, colour_filter), settle_s, lamp)


def _camera_driver(section: CameraSection) -> Any:
    if not isinstance(section, GenicamConfig):
        return load_driver("camera", section.kind)
    with needing_genicam():  # here, because its native libraries are slow to load
        from icmos_drivers.cameras.genicam import GenicamCamera

    return GenicamCamera
