"""What the user says of another program's file."""

import math
from dataclasses import dataclass

from icmos_app.errors import InputError
from icmos_drivers.field import Colour

ColourOrder = tuple[Colour, ...]


@dataclass(frozen=True, slots=True)
class ImportOptions:
    """Whatever is left out comes from the file."""

    black: float | None = None
    white: float | None = None
    order: str | None = None  # of the colours in time, such as "BGR"
    offset: int = 0  # fields before the first cycle
    mono: bool = False  # colour pages are really grey, and each is one field
    gamma: float | None = None
    rate: float | None = None  # fields a second
    order_is_trial: bool = False  # it is only being tried, so it confirms nothing
    grey: bool = False  # the camera has no filter, so each plane is a picture of its own

    def check(self) -> None:
        if not all(math.isfinite(level) for level in (self.black, self.white) if level is not None):
            raise InputError("The black and white levels must be finite numbers.")
        if self.gamma is not None and not 0.1 <= self.gamma <= 10:
            raise InputError("The gamma must be from 0.1 to 10.")
        if self.rate is not None and not 1e-3 <= self.rate <= 1e5:
            raise InputError("The rate must be from 0.001 to 100000 fields a second.")
        if self.grey and self.order:
            raise InputError("A camera with no colour filter has no order of colours.")
        if self.order is not None and sorted(self.order.upper()) != ["B", "G", "R"]:
            raise InputError(
                f"The order takes R, G and B once each, such as BGR, not '{self.order}'."
            )

    @property
    def colours(self) -> ColourOrder | None:
        return tuple(Colour("RGB".index(c)) for c in self.order.upper()) if self.order else None


def letters(order: ColourOrder) -> str:
    return "".join(colour.name[0] for colour in order)
