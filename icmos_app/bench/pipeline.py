"""Times each stage alone, and the whole pipeline fed from memory."""

import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from itertools import count, cycle, islice
from statistics import median
from threading import Event

from icmos_app.pipeline.assemble import Assembler
from icmos_app.pipeline.denoise import Frame, denoising_pipeline
from icmos_app.pipeline.display import Display
from icmos_app.pipeline.pixels import to_16_bit
from icmos_drivers.field import Colour, Field
from icmos_drivers.simulated.scene import Scene
from icmos_drivers.simulated.tube import LEVELS, Tube
from icmos_models.denoiser import Denoiser

STORED_CYCLES = 8
SENSOR_FIELDS_PER_S = 100
LUX = 1e-2


@dataclass(frozen=True, slots=True)
class Timing:
    name: str
    milliseconds: float  # for one colour frame
    times_denoiser: float  # as a ratio to the denoiser alone, in the same run


def run_bench(denoiser: Denoiser, size: tuple[int, int], frames: int) -> list[Timing]:
    scene, tube = Scene(*size), Tube(seed=0)
    counters = count()

    def simulate() -> list[Field]:
        fields = []
        for colour, counter in zip(Colour, counters, strict=False):
            pixels = tube.expose(scene.plane(colour, counter / SENSOR_FIELDS_PER_S), LUX)
            fields.append(Field(pixels, colour, counter, LEVELS, time.perf_counter()))
        return fields

    stored = [field for _ in range(STORED_CYCLES) for field in simulate()]
    assembler, display = Assembler(), Display()
    cycles = [joined for field in stored if (joined := assembler.add(field))]
    frame = Frame(cycles[0], denoiser(cycles[0].fields), brightening=1)
    measured, looping = display.measure(frame), cycle(cycles)

    def from_memory(_stop: Event) -> Generator[Field, None, None]:
        for counter, field in enumerate(islice(cycle(stored), 3 * frames)):
            yield replace(field, counter=counter)

    stages: dict[str, Callable[[], object]] = {
        "simulate": simulate,
        "assemble": lambda: [assembler.add(field) for field in stored[:3]],
        "denoise": lambda: denoiser(next(looping).fields),
        "measure": lambda: display.measure(frame),
        "show": lambda: display.show(measured),
        "pack for a file": lambda: to_16_bit(frame.denoised),
    }
    seconds = {name: median(_seconds(work) for _ in range(frames)) for name, work in stages.items()}
    pipeline = denoising_pipeline(from_memory, denoiser, display.stages(), live=False)
    seconds["whole pipeline"] = _seconds(pipeline.run) / frames
    return [Timing(name, 1e3 * s, s / seconds["denoise"]) for name, s in seconds.items()]


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
