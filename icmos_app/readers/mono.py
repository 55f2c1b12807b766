"""Grey fields that were saved as colour, which is how most programs save mono video."""

from contextlib import ExitStack

import numpy as np

from icmos_app.errors import InputError
from icmos_app.readers.base import Planes, Stack

GREY_WITHIN = 0.016  # of the picture's range, which allows for a codec's rounding


def looks_mono(stack: Stack) -> bool:
    if not (stack.is_colour and stack.planes_per_page == 3 and stack.pages >= 3):
        return False
    least_scale = 255 if stack.dtype == np.uint8 else 0
    pages = (0, stack.pages // 2, stack.pages - 1)
    colours = (np.stack([stack.read(3 * page + c) for c in range(3)]) for page in pages)
    return all(
        np.ptp(planes, axis=0).max() <= GREY_WITHIN * max(planes.max(), least_scale)
        for planes in colours
    )


class MonoStack(Stack):
    """One plane for each page of another stack."""

    format = "mono"

    def __init__(self, colour: Stack) -> None:
        self._colour = colour
        super().__init__(colour.path)

    def _open(self, opened: ExitStack) -> None:
        colour = opened.enter_context(self._colour)
        if colour.planes_per_page != 3:
            raise InputError(
                f"--mono is for grey pictures stored as colour, which {self.path} is not."
            )
        self._describe(colour.height, colour.width, colour.dtype)
        self.pages, self.bits = colour.pages, colour.bits
        self.simulated, self.verified = colour.simulated, colour.verified
        self.page_doubt, self.page_steps = colour.page_doubt, colour.page_steps

    def page_time_ns(self, number: int) -> int | None:
        return self._colour.page_time_ns(number)

    def _read_page(self, number: int) -> Planes:
        return self._colour.read(3 * number + 1)
