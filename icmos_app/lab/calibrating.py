"""The guided calibration: the lens capped, then a white card, then the colour checker."""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from icmos_app.errors import InputError
from icmos_app.lab import defects
from icmos_app.lab.chart import Colours, colour_errors, fit_colour, white_balance
from icmos_app.lab.exposure import SATURATED_LEVEL, highlight
from icmos_app.lab.procedure import Procedure
from icmos_app.lab.regions import Area
from icmos_app.lab.setup import Mode
from icmos_app.pipeline.colour import colour_matrix
from icmos_app.pipeline.correct import to_linear
from icmos_drivers.calibration import Calibration, Profile
from icmos_drivers.devices import Subject
from icmos_drivers.field import Field
from icmos_models.layout import Plane

STEPS = ("dark", "flat", "colour")
DARK_CYCLES, CARD_CYCLES, CHART_CYCLES = 12, 60, 12  # each a multiple of three
SHORT_EXPOSURE = 1 / 3  # of the usual one
WORST_FIT = 12  # mean CIEDE2000, past which the regions cannot be on a checker

Average = list[Field]  # a cycle whose pixels are means over time
Checker = Callable[[Plane], Sequence[Area]]  # the regions, given a picture of the chart


class Calibrating(Procedure):
    """`findings` says, a line for each part, what was measured."""

    findings: list[str]

    def run(
        self,
        only: Mode | None,
        steps: Collection[str],
        checker: Checker,
        tube_gain: str | None = None,
    ) -> Path:
        """Calibrate in and for one mode, or else in the paper's brightest and for every mode.

        A step that is left out keeps what the present calibration has for it.
        """
        self.findings = []
        with self.holding():
            try:
                self.enter(only or self.bench.setup.modes[0])
                calibration = self._starting_point(fresh=set(steps) == set(STEPS))
                tube_gain = self.bench.setup.tube_gain if tube_gain is None else tube_gain
                calibration = replace(calibration, tube_gain=tube_gain)
                if "dark" in steps:
                    calibration = self._dark(calibration)
                if "flat" in steps:
                    calibration = self._flat(calibration, balance="colour" not in steps)
                if "colour" in steps:
                    calibration = self._colour(calibration, checker)
            finally:
                self._show(Subject.SCENE)
        return self.bench.adopt(calibration, only)

    def adopt(self, calibration: Calibration, only: Mode | None) -> Path:
        """Use an earlier calibration, if it was made for this camera."""
        with self.holding():
            size = next(self.fields()).pixels.shape[::-1]
        if misfit := calibration.misfit(self.rig.camera, size):
            raise InputError(misfit)
        return self.bench.adopt(calibration, only)

    def _starting_point(self, fresh: bool) -> Calibration:
        field = next(self.fields())
        name, earlier = time.strftime("%Y-%m-%d %H:%M:%S"), field.profile.calibration
        if earlier and not fresh:
            return replace(earlier, name=f"{name}, in part from {earlier.name[:27]}")
        size = field.pixels.shape[1], field.pixels.shape[0]
        return Calibration(name, self.rig.camera, size)

    def _dark(self, calibration: Calibration) -> Calibration:
        self._stage(Subject.CAP, "Cap the lens, and leave the tube on")
        usual = self._average("Dark frame", DARK_CYCLES)
        dark, exposure_s = _over_colours(usual)
        hot, current = defects.hot_pixels(dark, usual[0].levels.white), None
        if short := self._shorter("Dark current", DARK_CYCLES):
            short_dark, short_s = _over_colours(short)
            current = (dark - short_dark) / np.float32(exposure_s - short_s)
        calibration = replace(
            calibration,
            dark=dark,
            dark_current=current,
            hot=hot,
            exposure_s=exposure_s or None,
            gain=usual[0].gain,
        )
        self.findings.append(f"Dark: black at {calibration.black:.1f}, {len(hot)} hot pixels.")
        return calibration

    def _flat(self, calibration: Calibration, balance: bool) -> Calibration:
        self._stage(
            Subject.WHITE_CARD,
            "Uncap the lens, and fill the view with an evenly lit white card, out of focus",
        )
        bare = replace(calibration, shading=None, pattern=None)
        card = _corrected(self._average("Flat field", CARD_CYCLES), bare)
        shading, pattern, dead = defects.flat_field(card)
        corners = shading[:, [0, 0, -1, -1], [0, -1, 0, -1]].mean()
        self.findings.append(
            f"Flat: the corners get {corners:.0%} of the middle's light; {len(dead)} dead pixels."
        )
        hot = np.union1d(calibration.hot, dead)
        calibration = replace(calibration, shading=shading, pattern=pattern, hot=hot)
        if balance:
            calibration = replace(calibration, balance=white_balance(defects.middle_of(card)))
            self._note_balance(calibration)
        return calibration

    def _colour(self, calibration: Calibration, checker: Checker) -> Calibration:
        self._stage(Subject.SCENE, "Put the colour checker in view, and lay the 24 regions on it")
        usual, calibration = self._average("Colour", CHART_CYCLES), replace(calibration, leak_s=0)
        patches = {area.patch: area for area in checker(_corrected(usual, calibration))}
        if not patches.keys() >= set(range(1, 25)):
            raise InputError(
                "The colour step needs all 24 checker regions. Lay them, and try again."
            )

        def colours(take: Average, using: Calibration | None) -> Colours:
            picture = _corrected(take, using)
            return np.array([patches[n].box.cut(picture).mean(axis=(1, 2)) for n in range(1, 25)])

        if short := self._shorter("Phosphor leak", 2 * CHART_CYCLES):
            takes = [
                (colours(t, calibration), [f.exposure_s or 0 for f in t]) for t in (usual, short)
            ]
            calibration = replace(calibration, leak_s=defects.phosphor_lag_s(takes))
            leak = calibration.leak(usual[1].exposure_s)
            self.findings.append(f"Leak: {leak:.1%} of a field comes from the one before.")
        else:
            self.findings.append("Leak: left to the matrix, as the exposure cannot be shortened.")
        balance, matrix = fit_colour(colours(usual, calibration))
        calibration = replace(calibration, balance=balance, matrix=matrix)
        self._note_balance(calibration)

        fresh = self._average("Checking on new frames", CHART_CYCLES)
        before, after = (
            colour_errors(colours(fresh, using) @ colour_matrix(Profile("", using)).T).mean()
            for using in (None, calibration)
        )
        if not after < WORST_FIT:
            raise InputError(
                f"The colours do not match a checker (mean CIEDE2000 {after:.0f}). "
                "Lay the regions on the chart, and try again."
            )
        self.findings.append(f"Mean CIEDE2000: {before:.1f} without it, {after:.1f} with it.")
        return calibration

    def _note_balance(self, calibration: Calibration) -> None:
        red, _, blue = calibration.balance
        self.findings.append(f"White balance: red {red:.2f}, blue {blue:.2f} times green.")

    def _stage(self, subject: Subject, request: str) -> None:
        self.guide.ask(
            f"{request} (the simulator does this for you)" if self.rig.parts.show else request
        )
        self._show(subject)

    def _show(self, subject: Subject) -> None:
        if self.rig.parts.show:
            self.rig.parts.show(subject)

    def _shorter(self, title: str, cycles: int) -> Average | None:
        """None where the camera's exposure cannot be cut far enough."""
        control = self.rig.exposure_s
        if control is None or control.lowest > control.value / 2:
            return None
        self.rig.request(exposure_s=SHORT_EXPOSURE * control.value)
        average = self._average(title, cycles)
        self.rig.request(exposure_s=control.value)
        return average

    def _average(self, title: str, cycles: int) -> Average:
        """A flash in the tube lands in one of three runs, so their median leaves it out."""
        self.guide.begin(title, cycles)
        sums = None
        for number, cycle in enumerate(islice(self.cycles(), cycles)):
            if max(map(highlight, cycle)) >= SATURATED_LEVEL:
                raise InputError("The picture is saturated. Lower the light, and try again.")
            if sums is None:
                sums = np.zeros((3, 3, *cycle[0].pixels.shape), np.float32)
            for total, field in zip(sums[number % 3], cycle, strict=True):
                total += field.pixels
            self.guide.done = number + 1
        assert sums is not None
        # The mean is less noisy than the median, so it stays wherever the runs agree.
        mean, highest, lowest = sums.mean(axis=0), sums.max(axis=0), sums.min(axis=0)
        flashed = highest - lowest > 4 * np.median((highest - lowest)[:, ::7, ::7])
        mean = np.where(flashed, 3 * mean - highest - lowest, mean) * np.float32(3 / cycles)
        return [replace(field, pixels=plane) for field, plane in zip(cycle, mean, strict=True)]


def _over_colours(average: Average) -> tuple[Plane, float]:
    """In the dark the filter makes no difference. Return the mean picture and exposure."""
    dark = np.asarray(np.mean([field.pixels for field in average], axis=0), np.float32)
    return dark, sum(field.exposure_s or 0 for field in average) / 3


def _corrected(average: Average, calibration: Calibration | None) -> Plane:
    return to_linear([replace(field, profile=Profile("", calibration)) for field in average])
