"""What the denoising part of the pipeline delivers."""

from dataclasses import dataclass

from icmos_app.pipeline.assemble import Cycle
from icmos_app.pipeline.colour import colour_matrix
from icmos_models.layout import Plane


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
        return colour_matrix(self.raw.last.profile)
