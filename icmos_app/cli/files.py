"""Commands that work on files."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from icmos_app.cli.common import (
    DEFAULT_MODEL,
    Black,
    Force,
    Json,
    Model,
    White,
    progress_bar,
    ready_denoiser,
    tell,
)
from icmos_app.errors import InputError
from icmos_app.files.output import check_output, new_file


def denoise(
    source: Annotated[
        Path, typer.Argument(metavar="IN", help="A TIFF stack of fields: R, G, B, R, ...")
    ],
    output: Annotated[Path, typer.Argument(metavar="OUT", help="A .tif for the colour frames.")],
    black: Black = None,
    white: White = None,
    model: Model = DEFAULT_MODEL,
    force: Force = False,
) -> None:
    """Turn fields into clean colour frames: 16-bit linear RGB, one page for each cycle."""
    from icmos_app.files.denoise import denoise_stack
    from icmos_app.files.fields import check_fields, choose_levels
    from icmos_app.files.tiff_stack import TiffStack

    if output.suffix.lower() not in {".tif", ".tiff"}:
        raise InputError(f"The output must be a .tif file, not {output}.")
    with TiffStack(source) as stack:
        check_output(output, force, source)
        notes: list[str] = []
        check_fields(stack, notes.append)
        levels = choose_levels(stack, black, white, notes.append)
        denoiser = ready_denoiser(model)
        with new_file(output, force) as scratch:
            for note in notes:
                tell(note)
            with progress_bar("Denoising", stack.count // 3) as advance:
                denoise_stack(stack, levels, denoiser, scratch, advance)


def metrics(
    image: Annotated[Path, typer.Argument(help="8-bit is taken as encoded, and 16-bit as linear.")],
    roi: Annotated[
        list[str] | None,
        typer.Option(
            metavar="X,Y,W,H", help="A region; repeat for more. The whole picture if none."
        ),
    ] = None,
    page: Annotated[int, typer.Option(help="Which page of a TIFF, from 1.")] = 1,
    as_json: Json = False,
) -> None:
    """Measure roughness and RMSC."""
    from icmos_app.files.image import read_image
    from icmos_app.lab.metrics import Region, measure

    planes = read_image(image, page)
    _, height, width = planes.shape
    regions = [Region.parse(text) for text in roi or []] or [Region(0, 0, width, height)]
    results = [measure(region.cut(planes)) for region in regions]
    if as_json:
        print(json.dumps([asdict(result) for result in results]))
        return
    print(f"{'region':24}{'roughness':>10}{'RMSC':>10}")
    for region, result in zip(regions, results, strict=True):
        roughness = "-" if result.roughness is None else f"{result.roughness:.4f}"
        print(f"{region!s:24}{roughness:>10}{result.rmsc:>10.3f}")
