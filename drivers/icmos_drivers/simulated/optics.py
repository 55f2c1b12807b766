"""The light between the simulated filter and the simulated camera."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from icmos_drivers.clock import Clock
from icmos_drivers.field import Colour

INSTANTS = 9  # at which an exposure's light is looked at, both ends included
Shares = tuple[float, ...]  # of red, green and blue in the light


class Optics:
    """Fades from one colour to the next, so an exposure that starts too soon mixes the two."""

    def __init__(self, settle_s: float, clock: Clock) -> None:
        self.settle_s, self.clock = settle_s, clock
        self.stuck = False  # the controller answers, but the cells do not move
        self._changes = deque([(-np.inf, Colour.RED)], maxlen=16)
        # The sync cable. The camera has no thread, so a filter makes it catch up before acting.
        self.pulse: Callable[[float], None] = lambda _instant_s: None
        self.catch_up: Callable[[], None] = lambda: None

    @property
    def colour(self) -> Colour:
        return self._changes[-1][1]

    def change(self, colour: Colour, instant_s: float | None = None) -> None:
        if colour != self.colour and not self.stuck:
            self._changes.append((self.clock.now() if instant_s is None else instant_s, colour))

    def shares(self, start_s: float, end_s: float) -> Shares:
        changed_s, colour = self._changes[-1]
        if changed_s + self.settle_s <= start_s:
            return tuple(float(one == colour) for one in Colour)
        instants, light = np.linspace(start_s, end_s, INSTANTS), np.zeros((3, INSTANTS))
        for changed_s, colour in tuple(self._changes):
            if changed_s + self.settle_s <= start_s + 1e-9:
                light[:] = 0
                light[colour] = 1
            elif changed_s < end_s:
                faded = ((instants - changed_s) / max(self.settle_s, 1e-9)).clip(0, 1)
                light *= 1 - faded
                light[colour] += faded
        return tuple(light.mean(axis=1))


@dataclass(frozen=True, slots=True)
class Flicker:
    """Of a lamp on the mains."""

    depth: float = 0.0  # how far its light swings either way, as a share of the mean
    mains_hz: float = 50.0

    def light(self, start_s: float, seconds: float) -> float:
        """What an exposure collects, as a ratio to steady light."""
        hz = 2 * self.mains_hz
        swing = np.sinc(hz * seconds) * np.cos(2 * np.pi * hz * (start_s + seconds / 2))
        return float(1 + self.depth * swing)


@dataclass(slots=True)
class SimulatedLamp:
    lux: float | None = 1e-2
    settle_s: float = 0.0
    flicker: Flicker = Flicker()

    def offers(self, lux: float) -> bool:
        return True

    def set_lux(self, lux: float) -> None:
        self.lux = lux

    def close(self) -> None:
        """There is nothing to release."""


class SimulatedFilter:
    """A filter with no cable. `controllers` has the ones that speak the real protocols."""

    name = "simulated filter"
    confirms = True

    def __init__(self, optics: Optics) -> None:
        self._optics = optics

    def select(self, colour: Colour) -> float:
        self._optics.catch_up()
        self._optics.change(colour)
        return self._optics.clock.now() + self._optics.settle_s

    def close(self) -> None:
        """There is nothing to release."""
