"""Commands that read recordings and files."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from icmos_app.cli import common
from icmos_app.cli.common import (
    DEFAULT_MODEL,
    Force,
    Json,
    Model,
    progress_bar,
    ready_denoiser,
    tell,
)
from icmos_app.errors import InputError
from icmos_app.files.output import check_output, wants_folder

if TYPE_CHECKING:
    from icmos_app.export.job import Order
    from icmos_app.files.options import ImportOptions

Source = Annotated[
    Path, typer.Argument(metavar="IN", help="A session, or a file or folder of fields.")
]
Output = Annotated[
    Path,
    typer.Argument(
        metavar="OUT", help="A .tif, .ome.tif, .mp4 or .png, or a folder for PNG frames."
    ),
]
EveryField = Annotated[
    bool | None,
    typer.Option(
        "--every-field/--every-cycle",
        show_default=False,
        help="A frame at every field, as an MP4 has by default, or one for each three.",
    ),
]


def denoise(
    source: Source,
    output: Output,
    black: common.Black = None,
    white: common.White = None,
    order: common.Order = None,
    offset: common.Offset = 0,
    mono: common.Mono = False,
    grey: common.Grey = False,
    gamma: common.Gamma = None,
    every_field: EveryField = None,
    model: Model = DEFAULT_MODEL,
    force: Force = False,
) -> None:
    """Turn fields into clean colour frames; a .tif gets a 16-bit linear RGB page for each cycle."""
    export(
        source,
        output,
        black=black,
        white=white,
        order=order,
        offset=offset,
        mono=mono,
        grey=grey,
        gamma=gamma,
        every_field=every_field,
        model=model,
        force=force,
    )


def export(
    source: Source,
    output: Output,
    view: Annotated[
        Literal["denoised", "raw", "split"],
        typer.Option(case_sensitive=False, help="split is raw beside denoised."),
    ] = "denoised",
    start: Annotated[
        float, typer.Option(help="Seconds from the first field; a .png is this frame.")
    ] = 0,
    end: Annotated[
        float, typer.Option(show_default=False, help="Seconds from the first field.")
    ] = float("inf"),
    brighten: Annotated[bool, typer.Option(help="Automatic brightness, for MP4 and PNG.")] = True,
    black: common.Black = None,
    white: common.White = None,
    order: common.Order = None,
    offset: common.Offset = 0,
    mono: common.Mono = False,
    grey: common.Grey = False,
    gamma: common.Gamma = None,
    rate: common.Rate = None,
    every_field: EveryField = None,
    model: Model = DEFAULT_MODEL,
    force: Force = False,
) -> None:
    """Write a recording, or part of it, for other programs."""
    from icmos_app.export.job import Order
    from icmos_app.files.options import ImportOptions
    from icmos_app.pipeline.display import View

    options = ImportOptions(black, white, order, offset, mono, gamma, rate, grey=grey)
    _run_export(
        source,
        options,
        Order(output, View[view.upper()], start, end, brighten, force, every_field),
        model,
    )


def _run_export(source: Path, options: "ImportOptions", order: "Order", model: str) -> None:
    from icmos_app.export.job import Export
    from icmos_app.files.field_table import ASSUMED_FIELDS_PER_S
    from icmos_app.files.foreign import ForeignFieldReader
    from icmos_app.files.opening import open_reel
    from icmos_app.pipeline.display import View

    source.stat()
    check_output(order.output, order.force, source, wants_folder(order.output))
    notes: list[str] = []  # held back, so that a refusal is the only line
    with open_reel(source, options, notes.append) as reel:
        job = Export(reel, order)
        denoiser = None if order.view is View.RAW else ready_denoiser(model)
        if (
            isinstance(reel, ForeignFieldReader)
            and not reel.table.is_timed
            and order.output.suffix.lower() == ".mp4"
        ):
            notes.append(
                f"No times were read from the file, so {ASSUMED_FIELDS_PER_S} fields/s is assumed; "
                "`icmos export --rate` sets it."
            )
        with progress_bar("Frames", job.total) as show, ThreadPoolExecutor(1) as worker:
            running = worker.submit(job.run, denoiser)
            try:
                while not running.done():
                    show(job.done)
                    time.sleep(0.01)
            finally:
                job.cancel.set()
            running.result()
            show(job.done)
    for note in notes:
        tell(note)


def info(
    path: Annotated[Path, typer.Argument(help="A session, or a file or folder.")],
    index: Annotated[
        bool, typer.Option("--index", help="Add each field's colour and time.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Describe a session or a file."""
    from icmos_app.files.opening import describe

    facts = describe(path, index)
    if as_json:
        print(json.dumps(facts))
        return
    for name, value in facts.items():
        rows = value if isinstance(value, list) else [value] if value not in (None, "") else []
        for row in rows:
            print(f"{name}: {json.dumps(row, ensure_ascii=False)}")


def metrics(
    image: Annotated[Path, typer.Argument(help="8-bit is taken as encoded, and 16-bit as linear.")],
    roi: Annotated[
        list[str] | None,
        typer.Option(
            metavar="X,Y,W,H", help="A region; repeat for more. The whole picture if none."
        ),
    ] = None,
    page: Annotated[int, typer.Option(help="Which page of a stack, from 1.")] = 1,
    as_json: Json = False,
) -> None:
    """Measure roughness and RMSC."""
    import numpy as np

    from icmos_app.lab.metrics import Region, measure
    from icmos_app.readers import open_stack

    with open_stack(image) as stack:
        per_page = 3 if stack.planes_per_page == 3 else 1
        if not 1 <= page <= stack.count // per_page:
            raise InputError(f"{image} has no page {page}; its last is {stack.count // per_page}.")
        planes = np.stack([stack.read((page - 1) * per_page + i) for i in range(per_page)])
    if planes.dtype.kind == "f" and stack.stated.white:  # counts, as in a SIF
        planes = planes / stack.stated.white
    if planes.dtype not in (np.uint8, np.uint16) and (
        planes.dtype.kind != "f" or planes.mean() > 2
    ):
        raise InputError(
            f"{image} has {planes.dtype} pixels; use 8-bit, 16-bit, "
            "or floating point with white at 1."
        )
    regions = [Region.parse(text) for text in roi or []] or [
        Region(0, 0, stack.width, stack.height)
    ]
    results = [measure(region.cut(planes)) for region in regions]
    if as_json:
        print(json.dumps([asdict(result) for result in results]))
        return
    print(f"{'region':24}{'roughness':>10}{'RMSC':>10}")
    for region, result in zip(regions, results, strict=True):
        roughness = "-" if result.roughness is None else f"{result.roughness:.4f}"
        print(f"{region!s:24}{roughness:>10}{result.rmsc:>10.3f}")
