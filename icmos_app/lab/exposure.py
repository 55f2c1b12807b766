"""What the raw counts say of the light: that there is too much, or that the exposure is off."""

import math

import numpy as np

from icmos_app.pipeline.assemble import Cycle
from icmos_drivers.devices import Control
from icmos_drivers.field import Field
from icmos_drivers.mains import flicker_period_s

SAMPLED_ROWS = 64
SATURATED_LEVEL, SATURATED_SHARE = 0.98, 0.01
SUSTAINED_S, CLEARED_S = 1.0, 2.0
OVER_LIGHT = (
    "TOO MUCH LIGHT: the picture stays saturated. Cap the lens and cut the tube's power now. "
    "A shorter exposure or a lower gain does not shield the tube."
)

HIGHLIGHT_TARGET, HIGHLIGHT_BAND = 0.6, (0.35, 0.85)  # of full scale
LONGEST_EXPOSURE_S, DEEPEST_CUT = 0.1, 4
MOST_ROUNDED_UP = 1.3  # which keeps the highlights within their band


def highlight(field: Field) -> float:
    """The level, as a share of full scale, that the brightest hundredth of the field reaches."""
    step, levels = max(1, len(field.pixels) // SAMPLED_ROWS), field.levels
    sample = field.pixels[::step, ::step].ravel()
    rank = int((1 - SATURATED_SHARE) * len(sample))
    return (float(np.partition(sample, rank)[rank]) - levels.black) / (levels.white - levels.black)


class OverLight:
    """Saturation in any one colour counts, since a red lamp harms the tube as a white one does."""

    def __init__(self) -> None:
        self.warning = ""
        self._since_s = self._last_s = -np.inf
        self._clear_fields = 0

    def note(self, field: Field) -> None:
        now_s = field.arrived_s
        if highlight(field) >= SATURATED_LEVEL:
            if self._clear_fields >= 3 or self._since_s == -np.inf:
                self._since_s = now_s
            self._last_s, self._clear_fields = now_s, 0
            if now_s - self._since_s >= SUSTAINED_S:
                self.warning = OVER_LIGHT
        else:
            self._clear_fields += 1
            if self._clear_fields >= 3 and now_s - self._last_s > CLEARED_S:
                self.warning = ""


class AutoExposure:
    """Every change makes the denoiser forget, so it acts only outside a wide band."""

    def __init__(self, control: Control, mains_hz: float | None = None) -> None:
        self._period_s = flicker_period_s(mains_hz) if mains_hz else None
        # Cutting further would hide from `OverLight` a light that is harming the tube.
        self._lowest = max(control.lowest, control.value / DEEPEST_CUT)
        self._highest = max(control.value, min(control.highest, LONGEST_EXPOSURE_S))

    def better(self, cycle: Cycle, exposure_s: float) -> float | None:
        """A new exposure, if this cycle, taken at `exposure_s`, calls for one."""
        level = max(map(highlight, cycle.members))
        if HIGHLIGHT_BAND[0] <= level <= HIGHLIGHT_BAND[1]:
            return None
        wanted = exposure_s * min(HIGHLIGHT_TARGET / max(level, 1e-3), 4)
        wanted = self._steadied(min(max(wanted, self._lowest), self._highest))
        return wanted if abs(wanted / exposure_s - 1) > 0.05 else None

    def _steadied(self, wanted_s: float) -> float:
        """In whole periods of the lamps' flicker, unless even one is too long."""
        if self._period_s is None:
            return wanted_s
        longest_s = min(MOST_ROUNDED_UP * wanted_s, self._highest)
        most = math.floor(longest_s / self._period_s + 1e-6)
        steady_s = min(round(wanted_s / self._period_s), most) * self._period_s
        return steady_s if steady_s and steady_s >= self._lowest else wanted_s
