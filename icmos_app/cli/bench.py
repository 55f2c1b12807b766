"""The command that measures speed."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from icmos_app.cli.common import DEFAULT_MODEL, Json, Model, ready_denoiser


def bench(
    size: Annotated[tuple[int, int], typer.Option(metavar="W H", min=32, max=6000)] = (1280, 1024),
    frames: Annotated[int, typer.Option(min=1, help="Colour frames to time.")] = 40,
    model: Model = DEFAULT_MODEL,
    features: Annotated[
        bool, typer.Option("--features", help="Also time readers, exports, the lab and the window.")
    ] = False,
    sequencing: Annotated[
        bool,
        typer.Option(
            "--sequencing", help="Time software triggering through the filter drivers instead."
        ),
    ] = False,
    recording: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Test this disk with a full-rate recording instead."),
    ] = None,
    seconds: Annotated[int, typer.Option(min=1, help="The test recording's length.")] = 60,
    as_json: Json = False,
) -> None:
    """Time each stage, and the whole pipeline fed from memory."""
    if recording:
        _bench_recording(recording, size, seconds, as_json)
    elif sequencing:
        _bench_sequencing(3 * frames, as_json)
    else:
        _bench_video(size, frames, model, features, as_json)


def _bench_video(
    size: tuple[int, int], frames: int, model: str, features: bool, as_json: bool
) -> None:
    from icmos_app.bench.pipeline import DENOISE, time_stages
    from icmos_app.bench.samples import Samples

    denoiser, samples = ready_denoiser(model), Samples(size)
    seconds = time_stages(samples, denoiser, frames)
    if features:
        from icmos_app.bench.features import time_features

        seconds |= time_features(samples, denoiser, max(frames, 12))
    rows = [(name, 1e3 * s, s / seconds[DENOISE]) for name, s in seconds.items()]
    if as_json:
        timings = [
            dict(zip(("name", "milliseconds", "times_denoiser"), row, strict=True)) for row in rows
        ]
        print(json.dumps({"device": denoiser.device, "timings": timings}))
        return
    width = 2 + max(map(len, seconds))
    print(f"{size[0]}x{size[1]}, {model} on {denoiser.device}")
    print(f"{'':{width}}{'ms':>10}{'a second':>10}{'x denoise':>11}")
    for name, ms, ratio in rows:
        print(f"{name:{width}}{ms:10.1f}{1e3 / ms:10.1f}{ratio:11.2f}")


def _bench_sequencing(fields: int, as_json: bool) -> None:
    from icmos_app.bench.sequencing import run_sequencing_bench

    rates = run_sequencing_bench(fields)
    if as_json:
        print(json.dumps([asdict(rate) for rate in rates]))
        return
    print(f"{'filter':12}{'shutter':9}{'fields/s':>10}{'limit':>8}{'share':>8}")
    for r in rates:
        print(f"{r.filter:12}{r.shutter:9}{r.fields_per_s:10.2f}{r.limit_per_s:8.2f}{r.share:8.0%}")


def _bench_recording(folder: Path, size: tuple[int, int], seconds: int, as_json: bool) -> None:
    from icmos_app.bench.recording import run_recording_bench

    folder.stat()
    report = run_recording_bench(folder, size, seconds)
    if as_json:
        print(json.dumps(asdict(report)))
        return
    print(
        f"{report.fields_read_back} of {report.fields_offered} fields were read back; "
        f"the queue reached {report.fullest_queue:.0%}.\n"
        f"Recording needs {report.needed_mb_per_s:.0f} MB/s, which is {report.share_of_disk:.0%} "
        f"of the {report.disk_mb_per_s:.0f} MB/s that plain writes reach."
    )
