"""The simulated lamp, filter and camera. They keep real time, as devices do."""

import math
import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from icmos_drivers.field import Colour
from icmos_drivers.simulated.scene import Image, Scene
from icmos_drivers.simulated.tube import GAMMA, LEVELS, Tube


@dataclass(slots=True)
class SimulatedLamp:
    lux_levels: tuple[float, ...] = (5e-2, 1e-2, 5e-3, 1e-3)  # the paper's four
    lux: float = 1e-2


class SimulatedFilter:
    """Fades from one colour to the next, so an exposure that starts too soon mixes the two."""

    def __init__(self, settle_s: float = 0.003) -> None:
        self.settle_s = settle_s
        self.colour = self.previous_colour = Colour.RED
        self._selected_s = -math.inf

    def select(self, colour: Colour) -> None:
        self.previous_colour, self.colour = self.colour, colour
        self._selected_s = time.monotonic()

    def previous_share(self, start_s: float, exposure_s: float) -> float:
        """How much of an exposure's light still has the previous colour."""
        left_s = max(0.0, self._selected_s + self.settle_s - start_s)
        if not left_s:
            return 0.0
        overlap_s = min(left_s, exposure_s)
        return (left_s - overlap_s / 2) / self.settle_s * overlap_s / exposure_s

    def close(self) -> None:
        """There is nothing to release."""


class SimulatedCamera:
    levels = LEVELS

    def __init__(
        self,
        colour_filter: SimulatedFilter,
        lamp: SimulatedLamp,
        size: tuple[int, int] = (1280, 1024),
        exposure_s: float = 0.029,  # with the filter's settling, the paper's 10 frames a second
        seed: int = 0,
    ) -> None:
        self._filter, self._lamp, self._exposure_s = colour_filter, lamp, exposure_s
        self._scene, self._tube = Scene(*size), Tube(seed)
        self._opened_s = time.monotonic()
        self._frame: NDArray[np.uint16] | None = None
        self._ready_s = 0.0

    def trigger(self) -> None:
        start_s = time.monotonic()
        self._ready_s = start_s + self._exposure_s
        self._frame = self._tube.expose(self._light(start_s), self._lamp.lux)

    def fetch(self, timeout_s: float) -> NDArray[np.uint16] | None:
        wait_s = math.inf if self._frame is None else self._ready_s - time.monotonic()
        time.sleep(max(0.0, min(wait_s, timeout_s)))
        if wait_s > timeout_s:
            return None
        frame, self._frame = self._frame, None
        return frame

    def close(self) -> None:
        self._frame = None

    def _light(self, start_s: float) -> Image:
        scene_s = start_s - self._opened_s
        light = self._scene.plane(self._filter.colour, scene_s)
        if share := self._filter.previous_share(start_s, self._exposure_s):
            previous = self._scene.plane(self._filter.previous_colour, scene_s)
            mixed = (1 - share) * light**GAMMA + share * previous**GAMMA
            light = (mixed ** (1 / GAMMA)).round().astype(np.uint8)
        return light
