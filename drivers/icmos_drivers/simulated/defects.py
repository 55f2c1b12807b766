"""The lasting flaws of the simulated rig, which a calibration has to remove."""

import numpy as np
from numba import njit

from icmos_drivers.calibration import Calibration, Map
from icmos_drivers.simulated.camera import Exposure, SimulatedCamera

TRANSMISSION = (0.88, 1.0, 0.7)
CORNER_LOSS = (0.30, 0.35, 0.42)
WIRE_DEPTH, WIRE_CELL_PX = 0.04, (45, 26)  # the hexagons in which the tube's fibres are bundled
COLUMN_COUNTS = 1.5  # standard deviation of the columns' offsets
HOT_SHARE, HOT_COUNTS_PER_S = 1e-4, (5e3, 3e4)
LEAK_S = 0.001


class Defects:
    def __init__(self, size: tuple[int, int], black: float, exposure_s: float) -> None:
        """`exact` undoes them all. It is worked out from their sizes, not measured."""
        rng, (width, height) = np.random.default_rng(7), size
        self._columns = rng.normal(0, COLUMN_COUNTS, width).astype(np.float32)
        count = round(HOT_SHARE * width * height)
        hot = np.unique(rng.integers(width * height, size=count)).astype(np.int32)
        self._hot_rates = rng.uniform(*HOT_COUNTS_PER_S, len(hot)).astype(np.float32)
        current = np.zeros((height, width), np.float32)
        current.flat[hot] = self._hot_rates
        self.exact = Calibration(
            "the simulator's exact one",
            SimulatedCamera.name,
            size,
            exposure_s,
            gain=0,
            dark=np.float32(black) + self._columns + np.float32(exposure_s) * current,
            dark_current=current,
            shading=_vignetting(),
            pattern=_chicken_wire(width, height),
            hot=hot,
            leak_s=LEAK_S,
            balance=(1 / TRANSMISSION[0], 1, 1 / TRANSMISSION[2]),
        )
        self._response = self.exact.response()
        self._afterglow = np.zeros((height, width), np.float32)
        self._afterglow_scale = 0.0

    def spoil(self, screen: Map, counts: float, exposure: Exposure) -> Map:
        """Counts above black, from a screen whose unit is worth `counts`."""
        leak, spoilt = self.exact.leak(exposure.seconds), self._afterglow
        weights = np.array([1 - leak, leak * self._afterglow_scale * exposure.seconds], np.float32)
        weights[0] *= counts
        _spoil(screen, spoilt, weights, self._response[np.argmax(exposure.shares)], self._columns)
        gain = 10 ** (exposure.gain_db / 20)
        spoilt.flat[self.exact.hot] += gain * exposure.seconds * self._hot_rates
        self._afterglow, self._afterglow_scale = screen, counts / exposure.seconds
        return spoilt


def _vignetting() -> Map:
    y, x = np.ogrid[-1:1:32j, -1:1:40j]
    return np.array([1 - loss * (x**2 + y**2) / 2 for loss in CORNER_LOSS], np.float32)


def _chicken_wire(width: int, height: int) -> Map:
    down, across = WIRE_CELL_PX
    y, x = np.ogrid[:down, :across]
    y, x = 2 * np.pi * y / down, 2 * np.pi * x / across
    walls = (-np.cos(2 * y) - np.cos(y + x) - np.cos(y - x)).clip(0) / 1.5
    tile = (1 - WIRE_DEPTH * (walls - walls.mean())).astype(np.float32)
    return np.tile(tile, (height // down + 1, width // across + 1))[:height, :width].copy()


@njit(cache=True, nogil=True, fastmath=True)
def _spoil(screen: Map, afterglow: Map, weights: Map, response: Map, columns: Map) -> None:
    """The result takes the afterglow's place."""
    own, earlier = weights[0], weights[1]
    for y in range(screen.shape[0]):
        for x in range(screen.shape[1]):
            light = own * screen[y, x] + earlier * afterglow[y, x]
            afterglow[y, x] = light * response[y, x] + columns[x]
