"""Times each stage alone, and the whole pipeline fed from memory."""

import time
from collections.abc import Callable
from itertools import cycle
from statistics import median

from icmos_app.bench.samples import Samples
from icmos_app.pipeline.assemble import Assembler
from icmos_app.pipeline.denoise import denoising_pipeline
from icmos_app.pipeline.display import Display, Look
from icmos_app.pipeline.frame import Frame
from icmos_app.pipeline.pixels import to_16_bit
from icmos_app.pipeline.runner import Stage
from icmos_models.denoiser import Denoiser

DENOISE = "denoise"


def time_stages(samples: Samples, denoiser: Denoiser, frames: int) -> dict[str, float]:
    """Seconds for one colour frame."""
    assembler, display, detailed = Assembler(), Display(), Display(Look(detail=True))
    cycles = [joined for field in samples.stored if (joined := assembler.add(field))]
    frame = Frame(cycles[0], denoiser(cycles[0].fields), brightening=1)
    measured, looping = display.measure(frame), cycle(cycles)
    stages: dict[str, Callable[[], object]] = {
        "simulate": samples.simulate,
        "assemble": lambda: [assembler.add(field) for field in samples.stored[:3]],
        DENOISE: lambda: denoiser(next(looping).fields),
        "measure": lambda: display.measure(frame),
        "show": lambda: display.show(measured),
        "show, with detail": lambda: detailed.show(measured),
        "pack for a file": lambda: to_16_bit(frame.denoised),
    }
    seconds = {
        name: median(seconds_for(work) for _ in range(frames)) for name, work in stages.items()
    }
    then = [*display.stages(), Stage("discard", lambda _: None)]
    pipeline = denoising_pipeline(lambda _: samples.looped(3 * frames), denoiser, then, live=False)
    return seconds | {"whole pipeline": seconds_for(pipeline.run) / frames}


def seconds_for(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started
