"""Denoises a stack of fields into a file, a frame at a time."""

from collections.abc import Callable
from pathlib import Path

import tifffile

from icmos_app.files.tiff_stack import TiffStack
from icmos_app.pipeline.denoise import Frame, denoising_pipeline
from icmos_app.pipeline.pixels import to_16_bit
from icmos_app.pipeline.runner import Stage
from icmos_app.sources import stack_fields
from icmos_drivers.field import Levels
from icmos_models.denoiser import Denoiser

CLASSIC_TIFF_BYTES = 2**32 - 2**25
PAGE_OVERHEAD_BYTES = 512


def denoise_stack(
    stack: TiffStack, levels: Levels, denoiser: Denoiser, output: Path, advance: Callable[[], None]
) -> None:
    """Write one 16-bit linear RGB page for each cycle, and call `advance` after each."""
    size = stack.count // 3 * (6 * stack.height * stack.width + PAGE_OVERHEAD_BYTES)
    with tifffile.TiffWriter(output, bigtiff=size > CLASSIC_TIFF_BYTES) as writer:

        def write(frame: Frame) -> None:
            writer.write(to_16_bit(frame.denoised), photometric="rgb", contiguous=True)
            advance()

        stages = [Stage("write", write)]
        denoising_pipeline(
            lambda _: stack_fields(stack, levels), denoiser, stages, live=False
        ).run()
