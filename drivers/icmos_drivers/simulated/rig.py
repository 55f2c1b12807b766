"""The simulated rig that the window opens when there is no real one."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from icmos_drivers.calibration import Calibration
from icmos_drivers.clock import Clock
from icmos_drivers.config import Timing
from icmos_drivers.devices import Subject
from icmos_drivers.field import Colour
from icmos_drivers.parts import Parts
from icmos_drivers.rig import Rig
from icmos_drivers.simulated.camera import Build, Exposure, SimulatedCamera
from icmos_drivers.simulated.defects import TRANSMISSION, Defects
from icmos_drivers.simulated.optics import Optics, SimulatedFilter, SimulatedLamp
from icmos_drivers.simulated.scene import Image, Scene
from icmos_drivers.simulated.tube import GAMMA, LEVELS, Tube

# With the time that it takes to draw a field, these give the paper's 10 frames a second.
EXPOSURE_S, READOUT_S, SETTLE_S = 0.020, 0.001, 0.003
PLAIN_SUBJECTS = {Subject.CAP: 0, Subject.WHITE_CARD: 243}


class Photographer:
    """Renders an exposure: the scene, through the filter's colours, through the tube."""

    def __init__(
        self, size: tuple[int, int], lamp: SimulatedLamp, defects: Defects | None = None
    ) -> None:
        self._size, self._lamp, self._defects = size, lamp, defects
        self._scene, self._tube, self._subject = Scene(*size), Tube(seed=0), Subject.SCENE

    def show(self, subject: Subject) -> None:
        self._subject = subject

    def __call__(self, exposure: Exposure) -> NDArray[np.uint16]:
        passed = float(np.dot(exposure.shares, TRANSMISSION)) if self._defects else 1
        flicker = self._lamp.flicker.light(exposure.start_s, exposure.seconds)
        return self._tube.expose(
            self._light(exposure),
            self._lamp.lux or 0,
            round(passed, 3) * exposure.seconds / EXPOSURE_S,
            # As a gain, since each new number of electrons would cost the tube a new table.
            10 ** (exposure.gain_db / 20) * flicker,
            partial(self._defects.spoil, exposure=exposure) if self._defects else None,
        )

    def _light(self, exposure: Exposure) -> Image:
        if self._subject in PLAIN_SUBJECTS:
            return np.full(self._size[::-1], PLAIN_SUBJECTS[self._subject], np.uint8)
        lit = [
            (share, self._scene.plane(colour, exposure.start_s))
            for colour, share in zip(Colour, exposure.shares, strict=True)
            if share
        ]
        if len(lit) == 1:
            return lit[0][1]
        mixed = np.sum([share * plane**GAMMA for share, plane in lit], axis=0)
        return np.asarray((mixed ** (1 / GAMMA)).round(), np.uint8)


def simulated_rig(size: tuple[int, int] = (1280, 1024)) -> tuple[Rig, Calibration]:
    """The rig, which has defects, and the calibration that undoes them exactly."""
    optics, lamp = Optics(SETTLE_S, Clock()), SimulatedLamp()
    defects = Defects(size, LEVELS.black, EXPOSURE_S)
    photographer = Photographer(size, lamp, defects)
    camera = SimulatedCamera(optics, Build(EXPOSURE_S, READOUT_S), photographer)
    timing = Timing(sync="software", black_level=LEVELS.black)
    parts = Parts(timing, camera.open, lambda _: SimulatedFilter(optics), SETTLE_S, lamp)
    return Rig(replace(parts, show=photographer.show)), defects.exact
