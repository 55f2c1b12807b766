"""What a rig delivers."""

from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from icmos_drivers.calibration import Profile


class Colour(IntEnum):
    """In the order that the filter steps through them."""

    RED = 0
    GREEN = 1
    BLUE = 2


RGB = tuple(Colour)
NO_PROFILE = Profile()


@dataclass(frozen=True, slots=True)
class Levels:
    """Sensor counts for no light and for full scale."""

    black: float
    white: float


@dataclass(frozen=True, slots=True)
class Field:
    """One exposure through one colour of the filter."""

    pixels: NDArray[np.number]  # (height, width); our own copy, never a driver's buffer
    colour: Colour  # the filter's confirmed state during the exposure
    counter: int  # one per filter step, so a lost field leaves a gap
    levels: Levels
    arrived_s: float  # on the `time.perf_counter` clock
    # Goes up at every break: a reconnection, or a change of light, settings or colour phase.
    epoch: int = 0
    verified: bool = True  # false if nothing has confirmed `colour`
    time_ns: int | None = None  # Unix time at the start of the exposure
    camera_s: float | None = None  # the camera's own time stamp
    exposure_s: float | None = None
    relative_exposure: float = 1.0  # to green's, where each colour has its own
    gain: float | None = None  # in the camera's own unit
    lux: float | None = None  # the lamp's setting, where there is a lamp
    order: tuple[Colour, ...] = RGB  # of its cycle's colours in time
    position: int | None = None  # in the recording that it was read from
    profile: Profile = NO_PROFILE
    # For a camera with no filter, whose cycle is one picture between its neighbours in time:
    # the share that each of the three has in that picture.
    grey: tuple[float, float, float] | None = None

    def in_phase(self, phase: int) -> "Field":
        """As a member of cycles that begin so many fields later."""
        return replace(self, order=self.order[phase:] + self.order[:phase]) if phase else self

    @property
    def dark_misfit(self) -> str:
        calibration = self.profile.calibration
        return calibration.dark_misfit(self.exposure_s, self.gain) if calibration else ""


def lost_between(earlier: Field, later: Field) -> int:
    """Fields that never came. Those that a replay skips are still in its file, so are not lost."""
    steps = 1
    if earlier.position is not None and later.position is not None:
        steps = later.position - earlier.position
    return max(0, later.counter - earlier.counter - steps) if steps > 0 else 0
