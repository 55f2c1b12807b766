"""Tries a rig's devices, alone and together. Each check returns its finding or raises its fault."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import islice

import numpy as np

from icmos_app.lab.colour_check import ColourCheck
from icmos_app.lab.metrics import Region
from icmos_app.pipeline.assemble import Assembler, Cycle
from icmos_app.pipeline.runner import Pipeline, Stage
from icmos_drivers.clock import Clock
from icmos_drivers.errors import RigError
from icmos_drivers.field import Colour
from icmos_drivers.parts import Parts
from icmos_drivers.rig import Rig

TIMED_CYCLES = 8
DARK_CYCLES = 4
PATIENCE_S = 10.0  # for one cycle, on top of its exposures
BRIGHTEST_DARK, UNEVENEST_DARK = 0.3, 0.02  # of full scale


def check_filter(parts: Parts) -> str:
    if parts.open_filter is None:
        return "steps by itself, so its colours need the check in the window at every start"
    with closing(parts.open_filter(Clock())) as colour_filter:
        for colour in Colour:
            colour_filter.select(colour)
    if colour_filter.confirms:
        return f"{colour_filter.name} confirms red, green and blue"
    return "commands were sent, but with no filter.replies nothing confirms them"


def check_camera(parts: Parts) -> str:
    with closing(parts.open_camera()) as camera:
        exposure = (
            f"{1e3 * camera.exposure_s.value:g} ms" if camera.exposure_s else "not adjustable"
        )
        gain = f"{camera.gain.value:g}" if camera.gain else "not adjustable"
        return f"{camera.name} opens; exposure {exposure}, gain {gain}"


class RunningRig:
    def __init__(self, rig: Rig, pipeline: Pipeline) -> None:
        self.rig, self._pipeline = rig, pipeline

    def cycles(self) -> Iterator[Cycle]:
        """Cycles that were wholly exposed from now on."""
        self._next()
        asked_ns = time.time_ns()
        while (self._next().last.time_ns or 0) < asked_ns:
            pass
        while True:
            yield self._next()

    def _next(self) -> Cycle:
        timing = self.rig.parts.timing
        deadline = (
            time.perf_counter()
            + PATIENCE_S
            + 10 * (self.rig.parts.settle_s + max(timing.exposure_ms or [0]) / 1e3)
        )
        while (cycle := self._pipeline.output.take()) is None:
            if failure := self._pipeline.failure:
                raise failure.error
            if time.perf_counter() > deadline:
                raise RigError(self.rig.fault or f"No whole cycle arrives. {self.rig.account()}")
            time.sleep(0.002)
        assert isinstance(cycle, Cycle)
        return cycle


@contextmanager
def running(parts: Parts) -> Iterator[RunningRig]:
    """The stream goes on while the person at the bench is asked for things."""
    rig = Rig(parts)
    rig.connect()  # a filter may take minutes to warm up, which is not a stalled stream
    stages = [Stage("acquire", lambda field: field), Stage("assemble", Assembler().add, 6)]
    with closing(rig), Pipeline(rig.fields, stages, live=True) as pipeline:
        yield RunningRig(rig, pipeline)


def measure_rate(run: RunningRig) -> str:
    first, *_, last = (cycle.last for cycle in islice(run.cycles(), TIMED_CYCLES))
    rate = (last.counter - first.counter) / (last.arrived_s - first.arrived_s)
    height, width = last.pixels.shape
    return (
        f"{rate:.1f} fields/s, or {rate / 3:.1f} colour frames/s, at {width}x{height} "
        f"with white at {last.levels.white:g}. {run.rig.account()}"
    )


def measure_black(run: RunningRig, ask: Callable[[str], None]) -> str:
    ask("Cap the lens")
    fields = [cycle.last for cycle in islice(run.cycles(), DARK_CYCLES)]
    counts = np.stack([field.pixels for field in fields]).astype(np.float32)
    counts = counts.clip(max=np.percentile(counts, 99))  # the tube's flashes are not black level
    black, white = float(counts.mean()), fields[0].levels.white
    unevenness = max(np.ptp(counts.mean(axis=axes)) for axes in ((0, 1), (0, 2)))
    if black > BRIGHTEST_DARK * white or unevenness > UNEVENEST_DARK * white:
        raise RigError(
            f"The picture is not dark: its mean is {black:.0f} of {white:g}. Is the lens capped?"
        )
    return f"under [camera] in the rig file, put: black_level = {black:.1f}"


def check_colour_order(run: RunningRig, ask: Callable[[str], None]) -> str:
    red, green = (_label_of(colour, run, ask) for colour in (Colour.RED, Colour.GREEN))
    if run.rig.steps_by_itself:
        if (green - red) % 3 != 1:
            raise RigError(
                "The filter does not step red, green, blue. Change its controller's order."
            )
    elif (red, green) != (Colour.RED, Colour.GREEN):
        raise RigError(
            f"Red is seen as {red.name.lower()}, and green as {green.name.lower()}. "
            "Check the order "
            "of the colours in [filter], settle_ms, "
            "and that a sync pulse marks the end of exposure."
        )
    return "red, green, blue"


def _label_of(colour: Colour, run: RunningRig, ask: Callable[[str], None]) -> Colour:
    ask(f"With the lens uncapped, fill the middle of the view with something {colour.name.lower()}")
    check, cycles = ColourCheck(), run.cycles()
    while not check.exhausted:
        cycle = next(cycles)
        if (label := check.add(cycle, Region.middle(*cycle.fields.shape[:0:-1]))) is not None:
            return label
    raise RigError(
        f"No colour stood out. Use something strongly {colour.name.lower()} and well lit, "
        "and set camera.black_level."
    )
