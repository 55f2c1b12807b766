"""How near software triggering comes to what the devices allow, with the real filter drivers."""

from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Literal

import numpy as np

from icmos_drivers.clock import Clock
from icmos_drivers.config import Timing
from icmos_drivers.filters import open_filter
from icmos_drivers.parts import Parts
from icmos_drivers.rig import Rig
from icmos_drivers.simulated.bench_filters import KINDS, simulated_controller
from icmos_drivers.simulated.camera import Build, SimulatedCamera
from icmos_drivers.simulated.optics import Optics
from icmos_drivers.simulated.serial_port import SimulatedPort

SETTLE_S, EXPOSURE_S, READOUT_S, USB_DELAY_S = 0.050, 0.010, 0.010, 0.016
# Bytes sent and answered before settling can be counted from: the shortest confirmed tune.
TUNE_BYTES = {"varispec": (9, 9), "kurios": (7, 1), "meadowlark": (29, 12), "generic": (5, 3)}
Shutter = Literal["rolling", "global"]
SHUTTERS: tuple[Shutter, ...] = ("rolling", "global")


@dataclass(frozen=True, slots=True)
class Rate:
    filter: str
    shutter: str
    fields_per_s: float
    limit_per_s: float
    share: float


def run_sequencing_bench(fields: int) -> list[Rate]:
    with TemporaryDirectory() as folder:
        return [
            _rate(kind, shutter, fields, Path(folder, "port"))
            for kind in KINDS
            for shutter in SHUTTERS
        ]


def _rate(kind: str, shutter: Shutter, fields: int, path: Path) -> Rate:
    optics = Optics(SETTLE_S, Clock())
    controller, config = simulated_controller(kind, optics, path)
    build = Build(EXPOSURE_S, READOUT_S, rolling=shutter == "rolling")
    camera = SimulatedCamera(optics, build, lambda _: np.zeros((2, 2), np.uint16))
    timing = Timing(sync="software", shutter=shutter)
    rig = Rig(Parts(timing, camera.open, lambda clock: open_filter(config, clock), SETTLE_S))
    with (
        SimulatedPort(controller, path, USB_DELAY_S) as port,
        closing(rig.fields(Event())) as stream,
    ):
        times = [field.arrived_s for field in islice(stream, fields + 1)]
    measured = fields / (times[-1] - times[0])
    # Only a global shutter lets the readout pass while the filter is tuning.
    camera_s = EXPOSURE_S + (READOUT_S if build.rolling else 0)
    limit = 1 / (sum(port.line_s(*TUNE_BYTES[kind])) + SETTLE_S + camera_s)
    return Rate(kind, shutter, measured, limit, measured / limit)
