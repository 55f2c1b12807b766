"""Plays a file from another program as fields, once it is clear which plane is which colour."""

from collections.abc import Iterator
from dataclasses import astuple, replace
from functools import lru_cache

import cv2
import numpy as np

from icmos_app.errors import Hinted, InputError, Tell
from icmos_app.files.field_table import FieldTable, field_table, unclear
from icmos_app.files.levels import FullScale, full_scale
from icmos_app.files.options import ImportOptions, letters
from icmos_app.files.pedestal import black_from_noise
from icmos_app.files.reel import NO_PIXELS, Reel
from icmos_app.readers.base import Planes, Stack, fits_limits
from icmos_drivers.field import Field, Levels
from icmos_models.layout import GAMMA
from icmos_models.still.grain import Grain

GREY_WITHIN = 0.016  # of the picture's range, which allows for a codec's rounding
MIDDLE, EVENLY = (0.0, 1.0, 0.0), (1 / 3,) * 3  # a mean of neighbours would smear a flash
SQUARE_WITHIN, MOST_STRETCH = 1.01, 4


class ForeignFieldReader(Reel):
    """`levels`, `gamma` and `table` are what is in use, whether given, stated or assumed."""

    def __init__(self, stack: Stack, options: ImportOptions, tell: Tell) -> None:
        options.check()
        self.stack, self.options = stack, options
        self.path, self.files, self.simulated = stack.path, stack.files, stack.stated.simulated
        for note in stack.notes:
            tell(note)
        self.is_grey, self._read = options.grey, lru_cache(3)(stack.read)
        if options.grey and stack.is_colour and not (options.mono or _is_all_grey(stack)):
            raise InputError(f"{stack.path} holds colour pictures, so they cannot be read as grey.")
        if not (options.order or options.mono or options.grey) and _looks_mono(stack):
            raise unclear(
                stack,
                "it is stored as colour, but is all grey",
                "Say whether each picture is one field or a whole cycle.",
                "Give --mono for the first, --order RGB for the second, "
                "or --grey if the camera has no filter.",
            )
        # One value, since `label` reads both from other threads. The first counts the rotations.
        self._phase = 0, field_table(stack, options, tell)
        self.count = len(self.table.steps)
        self._check_cycles(tell)
        own_times = (np.diff(self.table.seconds) > 0).mean() > 0.8
        self.is_sequential = bool(own_times and not self.table.has_fixed_colours)
        self.height, self.width = _square_size(stack, tell)
        self.gamma = self._choose_gamma(tell)
        self._scale = full_scale(stack, tell) if options.white is None else FullScale(options.white)
        self.levels = Levels(self._choose_black(tell), self._scale.white)
        if not -1e30 < self.levels.black < self.levels.white - 1e-30 < 1e30:
            raise InputError(
                f"The black level ({self.levels.black:g}) must be below "
                f"the white level ({self.levels.white:g})."
            )

    @property
    def table(self) -> FieldTable:
        return self._phase[1]

    def close(self) -> None:
        self.stack.close()

    def rotate_phase(self) -> None:
        """Give each field the colour of the next, as if the filter had begun a step later."""
        if self.is_grey:
            raise InputError("A camera with no colour filter has no phase to rotate.")
        if self.table.has_fixed_colours:
            raise InputError("This file fixes each plane's colour, so it has no phase to rotate.")
        order = (*self.table.order[1:], self.table.order[0])
        self.options = replace(self.options, order=letters(order), order_is_trial=True)
        self._phase = self._phase[0] + 1, field_table(self.stack, self.options, lambda _: None)

    def label(self, position: int) -> Field:
        rotations, table = self._phase
        step = int(table.steps[position])
        return Field(
            NO_PIXELS,
            table.order[step % 3],
            step,
            self.levels if self.gamma == 1 else Levels(0, 1),
            0,
            epoch=rotations,  # so that no frame joins fields from both sides of one
            verified=bool(table.verified[position]),
            time_ns=table.start_ns + round(1e9 * self.seconds_at(position)),
            order=table.order,
            position=position,
            grey=(EVENLY if self._is_lone(position) else MIDDLE) if self.is_grey else None,
        )

    def pixels(self, position: int) -> Planes:
        counts = self._counts(position)
        self._scale.check(counts, self.stack)
        if self.gamma != 1:
            black, white = self.levels.black, self.levels.white
            encoded = (counts.astype(np.float32) - black) / (white - black)
            counts = np.copysign(np.abs(encoded) ** self.gamma, encoded)
        if self.is_grey and self._is_lone(position):
            picture = counts.astype(np.float32)[..., None]
            black, white = astuple(self.label(position).levels)
            picture = (picture - black) / (white - black)
            planes = Grain.measure(picture).as_colour(picture, np.random.default_rng(0))
            counts = black + planes[..., position % 3] * (white - black)
        if counts.shape != (self.height, self.width):
            return np.asarray(
                cv2.resize(counts.astype(np.float32), (self.width, self.height)), np.float32
            )
        return counts

    def seconds_at(self, position: int) -> float:
        return float(self.table.seconds[position])

    def _counts(self, position: int) -> Planes:
        return self._read(int(self.table.planes[position]))

    def _is_lone(self, position: int) -> bool:
        """A grey picture with no neighbour in time, which gets made-up ones."""
        first, middle, _ = self.table.planes[position - position % 3 :][:3]
        return bool(first == middle)

    def _check_cycles(self, tell: Tell) -> None:
        table, steps = self.table, self.table.steps
        if self.is_grey:
            if table.lost:
                tell(f"Lost pictures: {table.lost}.")
            return
        if self.count < 3:
            raise InputError(
                Hinted(
                    f"{self.path} holds {self.count} of the three fields "
                    "that a colour frame needs.",
                    "--grey reads a camera with no filter.",
                )
            )
        whole = np.count_nonzero((steps[:-2] % 3 == 0) & (steps[2:] - steps[:-2] == 2))
        if not whole:
            raise InputError(f"{self.path} has lost a field from every cycle of three.")
        spare = self.count - 3 * whole
        if table.lost:
            tell(
                f"Lost fields: {table.lost}, from after field {1 + np.argmax(np.diff(steps) > 1)}. "
                f"The colours are kept in step, and {spare} fields of broken cycles are left out."
            )
        elif spare:
            which = "" if steps[0] % 3 else "the last "
            tell(
                f"Leaving out {which}{spare} of {self.count} fields, as their cycle is incomplete."
            )

    def _choose_gamma(self, tell: Tell) -> float:
        if self.options.gamma is not None:
            return self.options.gamma
        stated = self.stack.stated.gamma
        if stated is not None and 0.1 <= stated <= 10:
            gamma, why = stated, "as the file states"
        else:
            gamma, why = (
                GAMMA if self.stack.is_encoded and not (self.options.mono or self.is_grey) else 1.0,
                "as is usual",
            )
        if gamma != 1:
            tell(
                Hinted(
                    f"Taking the pixels as display-encoded, with gamma {gamma:g}, {why}.",
                    "--gamma 1 takes them as linear.",
                )
            )
        return gamma

    def _choose_black(self, tell: Tell) -> float:
        if self.options.black is not None:
            return self.options.black
        if (stated := self.stack.stated.black) is not None:
            tell(f"Taking {stated:g} as black, as the file states.")
            return stated
        if self.gamma != 1 or self.stack.stated.is_ours:
            return 0
        black = black_from_noise(self._runs_of_one_colour(), self._scale.white)
        found = (
            "Subtracting nothing for black, since neither the file nor its noise gives a level."
            if black is None
            else f"Taking {black:g} as black, where the photon noise falls to nothing."
        )
        tell(Hinted(found, "--black sets it."))
        return black or 0

    def _runs_of_one_colour(self) -> Iterator[list[Planes]]:
        """From the start, and from further on where the pictures are small."""
        steps = self.table.steps
        starts = np.flatnonzero(steps[8:] - steps[:-8] == 8)[::9].tolist()
        wanted = min(len(starts), 8, 1 + 2**19 // (self.stack.height * self.stack.width))
        for start in starts[:: max(1, len(starts) // max(1, wanted))][:wanted]:
            fields = [self._counts(start + n) for n in range(9)]
            yield from (fields[colour::3] for colour in range(3))


def _looks_mono(stack: Stack) -> bool:
    """Grey fields saved as colour, which is how most programs save mono video."""
    if stack.stated.is_ours or not (
        stack.is_colour and stack.planes_per_page == 3 and stack.pages >= 3
    ):
        return False
    return _is_all_grey(stack)


def _is_all_grey(stack: Stack) -> bool:
    least_scale = 255 if stack.dtype == np.uint8 else 0
    return all(
        np.ptp(planes, axis=0).max() <= GREY_WITHIN * max(planes.max(), least_scale)
        for planes in map(stack.page, (0, stack.pages // 2, stack.pages - 1))
    )


def _square_size(stack: Stack, tell: Tell) -> tuple[int, int]:
    """The height and width at which its pixels are square. No side shrinks, so nothing is lost."""
    aspect = stack.stated.pixel_aspect or 1
    stretch = max(aspect, 1 / aspect)
    if stretch < SQUARE_WITHIN:
        return stack.height, stack.width
    shape = f"Its pixels are {aspect:.3g} times as wide as they are high"
    if stretch <= MOST_STRETCH:
        size = round(stack.height / min(aspect, 1)), round(stack.width * max(aspect, 1))
        if fits_limits(*size):
            tell(f"{shape}, so the picture is stretched to {size[1]}x{size[0]}.")
            return size
    tell(f"{shape}, which is too far to stretch, so they are shown square.")
    return stack.height, stack.width
