"""Plays a file from another program as fields, once it is clear which plane is which colour."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from icmos_app.errors import InputError
from icmos_app.files.levels import choose_levels
from icmos_app.files.reel import NO_PIXELS, Reel
from icmos_app.readers.base import Planes, Stack
from icmos_app.readers.mono import MonoStack, looks_mono
from icmos_drivers.field import RGB, Colour, Field, Levels
from icmos_models.layout import GAMMA

ASSUMED_FIELDS_PER_S = 30  # the paper's rig, for a file that holds no times
_BY_NAME = {name: colour for colour in Colour for name in (colour.name, colour.name[0])}


@dataclass(frozen=True, slots=True)
class Reading:
    """What the user says of a foreign file."""

    black: float | None = None
    white: float | None = None
    order: str | None = None  # of the colours in time, such as "BGR"
    offset: int = 0  # planes before the first cycle
    mono: bool = False  # colour pages are really grey, and each is one field
    gamma: float | None = None
    rate: float | None = None  # fields a second


class ForeignReel(Reel):
    def __init__(self, stack: Stack, reading: Reading, tell: Callable[[str], None]) -> None:
        if reading.mono:
            stack = MonoStack(stack)
        self._stack, self._offset = stack, reading.offset
        self.path, self.height, self.width = stack.path, stack.height, stack.width
        self.count, self.simulated = stack.count - reading.offset, stack.simulated
        _check_plain(stack, reading)
        self._order = field_order(stack, reading.order)
        if not reading.order and any(stack.channel_names):  # the names start at the first plane
            self._order = (self._order * 2)[reading.offset % 3 :][:3]
        self._steps = stack.page_steps if stack.planes_per_page == 1 else None
        if self._steps and stack.colour_doubt:
            tell(f"Keeping the colours in step, though {stack.colour_doubt}.")
        elif spare := self.count % 3:
            tell(
                f"Leaving out the last {spare} of {self.count} fields, "
                "as their cycle is incomplete."
            )

        self._gamma = (
            (GAMMA if stack.is_encoded else 1.0) if reading.gamma is None else reading.gamma
        )
        if (
            not 0.1 <= self._gamma <= 10
            or not 1e-3 <= (1 if reading.rate is None else reading.rate) <= 1e5
        ):
            raise InputError("--gamma must be from 0.1 to 10, and --rate from 0.001 to 100000.")
        if stack.is_encoded and reading.gamma is None:
            tell(
                f"Taking the colours as display-encoded, with gamma {GAMMA}; "
                "--gamma 1 takes them as linear."
            )
        black = 0.0 if stack.is_encoded and reading.black is None else reading.black
        self._levels = choose_levels(stack, black, reading.white, tell)
        self._rate = reading.rate
        self.is_timed = bool(reading.rate) or stack.page_time_ns(0) is not None

    def close(self) -> None:
        self._stack.close()

    def label(self, position: int) -> Field:
        levels = self._levels if self._gamma == 1 else Levels(0, 1)
        step = self._step(position) if self._steps else position
        time_ns = round(1e9 * self.seconds_at(position))
        return Field(
            NO_PIXELS,
            self._order[step % 3],
            step,
            levels,
            0,
            verified=self._stack.verified,
            time_ns=time_ns,
            order=self._order,
            position=position,
        )

    def pixels(self, position: int) -> Planes:
        if self._stack.is_colour:  # a page is stored red, green, blue, whichever was taken first
            position += self._order[position % 3] - position % 3
        counts = self._stack.read(self._offset + position)
        if self._gamma == 1:
            return counts
        black, white = self._levels.black, self._levels.white
        encoded = (counts.astype(np.float32) - black) / (white - black)
        return np.asarray(np.copysign(np.abs(encoded) ** self._gamma, encoded))

    def seconds_at(self, position: int) -> float:
        first, this = (
            self._stack.page_time_ns((self._offset + p) // self._stack.planes_per_page)
            for p in (0, position)
        )
        if self._rate or first is None or this is None:
            return self._step(position) / (self._rate or ASSUMED_FIELDS_PER_S)
        return (this - first) / 1e9

    def _step(self, position: int) -> int:
        """Fields since the first, counting those of the missing pages too."""
        steps, per_page = self._stack.page_steps, self._stack.planes_per_page
        if not steps:
            return position
        first, this = self._offset // per_page, (self._offset + position) // per_page
        return position + per_page * (steps[this] - steps[first] - (this - first))


def _check_plain(stack: Stack, reading: Reading) -> None:
    if not 0 <= reading.offset < stack.count or (stack.is_colour and reading.offset % 3):
        raise InputError(
            f"--offset must be from 0 to {stack.count - 1}, and for colour pages a multiple of 3."
        )
    if (count := stack.count - reading.offset) < 3:
        raise InputError(
            f"{stack.path} holds {count} of the three fields that a colour frame needs."
        )
    if stack.is_tangled:
        raise _unclear(
            stack, stack.colour_doubt, "Save them in the order red, green, blue, red and so on."
        )
    if stack.colour_doubt and not reading.order:
        raise _unclear(stack, stack.colour_doubt)
    if not reading.order and looks_mono(stack):
        raise _unclear(
            stack,
            "it is stored as colour, but is all grey",
            "Give --mono if each picture is one field, or --order RGB if each is a cycle.",
        )


def field_order(stack: Stack, given: str | None) -> tuple[Colour, ...]:
    """The order asked for, or else the one that the channels' names give, or else red first."""
    if given is not None:
        if sorted(given.upper()) != ["B", "G", "R"]:
            raise InputError(f"--order takes R, G and B once each, such as BGR, not '{given}'.")
        return tuple(_BY_NAME[letter] for letter in given.upper())
    names = [name.strip().upper() for name in stack.channel_names]
    if len(names) != 3 or not any(names):
        return RGB
    order = tuple(_BY_NAME[name] for name in names if name in _BY_NAME)
    if len(set(order)) != 3:
        raise _unclear(stack, f"its channels are called {', '.join(stack.channel_names)}")
    return order


def _unclear(
    stack: Stack,
    why: str,
    advice: str = "If they do run in threes, give their order, such as --order RGB.",
) -> InputError:
    return InputError(
        f"It is unclear which planes of {stack.path} are which colour: {why}. {advice}"
    )
