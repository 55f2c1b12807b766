"""The simulated rig that the window opens when there is no real one."""

import numpy as np
from numpy.typing import NDArray

from icmos_drivers.clock import Clock
from icmos_drivers.config import Timing
from icmos_drivers.field import Colour
from icmos_drivers.parts import Parts
from icmos_drivers.rig import Rig
from icmos_drivers.simulated.camera import Build, Exposure, SimulatedCamera
from icmos_drivers.simulated.optics import Optics, SimulatedFilter, SimulatedLamp
from icmos_drivers.simulated.scene import Scene
from icmos_drivers.simulated.tube import GAMMA, LEVELS, Tube

# With the time that it takes to draw a field, these give the paper's 10 frames a second.
EXPOSURE_S, READOUT_S, SETTLE_S = 0.020, 0.001, 0.003


class Photographer:
    """Renders an exposure: the scene, through the filter's colours, through the tube."""

    def __init__(self, size: tuple[int, int], lamp: SimulatedLamp, seed: int = 0) -> None:
        self._scene, self._tube, self._lamp = Scene(*size), Tube(seed), lamp

    def __call__(self, exposure: Exposure) -> NDArray[np.uint16]:
        lit = [
            (share, self._scene.plane(colour, exposure.start_s))
            for colour, share in zip(Colour, exposure.shares, strict=True)
            if share
        ]
        light = lit[0][1]
        if len(lit) > 1:
            mixed = np.sum([share * plane**GAMMA for share, plane in lit], axis=0)
            light = (mixed ** (1 / GAMMA)).round().astype(np.uint8)
        return self._tube.expose(
            light, self._lamp.lux, exposure.seconds / EXPOSURE_S, 10 ** (exposure.gain_db / 20)
        )


def simulated_rig(size: tuple[int, int] = (1280, 1024)) -> Rig:
    optics, lamp = Optics(SETTLE_S, Clock()), SimulatedLamp()
    camera = SimulatedCamera(optics, Build(EXPOSURE_S, READOUT_S), Photographer(size, lamp))
    timing = Timing(sync="software", black_level=LEVELS.black)
    return Rig(Parts(timing, camera.open, lambda _: SimulatedFilter(optics), SETTLE_S, lamp))
