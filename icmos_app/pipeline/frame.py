"""What the denoising part of the pipeline delivers."""

from dataclasses import dataclass
from enum import Enum, auto

from icmos_app.pipeline.assemble import Cycle
from icmos_app.pipeline.colour import matrix_for
from icmos_models.layout import Plane


class FrameRate(Enum):
    EVERY_CYCLE = auto()
    EVERY_FIELD = auto()
    SUSTAINABLE = auto()  # every field, or as many as the computer keeps up with
    GREY = auto()  # every picture of a camera with no filter


@dataclass(frozen=True, slots=True)
class Frame:
    """Both pictures are in the camera's own colours, until `colour` is applied to them."""

    raw: Cycle
    denoised: Plane  # (3, height, width), linear
    brightening: float  # the gain that automatic brightness would show it at
    age: int = 0  # cycles that the denoiser has seen since it last forgot
    phase: int = 0  # fields by which it begins after the filter's own cycle

    @property
    def colour(self) -> Plane:
        return matrix_for(self.raw.last)
