"""Commands that score models and measure a tube's noise."""

from dataclasses import astuple, fields
from pathlib import Path
from typing import Annotated

import typer

from icmos_app.cli import common
from icmos_app.cli.common import Force, messages, progress_bar, ready_denoiser, tell
from icmos_app.errors import InputError
from icmos_app.files.output import check_output, new_file

TABLE, TRUTH_TABLE = "table.csv", "truth.csv"
TRUTH_LEVEL = "tube-sharp"


def evaluate(
    clips: Annotated[Path, typer.Argument(help="A folder of clean colour videos.")],
    output: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="For the tables and picture strips.")
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME|FILE", help="May be repeated. By default, every shipped model."),
    ] = None,
    single: Annotated[
        bool, typer.Option("--single", help="Each colour frame alone, as the paper tests.")
    ] = False,
    force: Force = False,
) -> None:
    """Score models beside classic denoisers: PSNR, SSIM, colour, flicker and truth."""
    import numpy as np

    from icmos_app.lab.tables import write_csv
    from icmos_app.models import shipped_models
    from icmos_models.evaluation.comparison import LEVELS, compare
    from icmos_models.evaluation.pictures import save_strips
    from icmos_models.evaluation.scores import Scores
    from icmos_models.evaluation.truth import judge
    from icmos_models.training.footage import find_videos

    videos = find_videos(clips)
    if not videos:
        raise InputError(f"Found no videos in {clips}.")
    strips = [f"{number:03}-{video.stem}.png" for number, video in enumerate(videos, 1)]
    denoisers = {name: ready_denoiser(name) for name in model or shipped_models()}
    if output:
        output.mkdir(exist_ok=True)
        for name in (TABLE, TRUTH_TABLE, *strips):
            check_output(output / name, force)
    results: dict[tuple[str, str], list[tuple[float, ...]]] = {}
    with progress_bar("Evaluating", len(videos)) as show:
        for done, (video, strip) in enumerate(zip(videos, strips, strict=True), 1):
            trials = list(compare(video, denoisers, single))
            for trial in trials:
                for method, scores in trial.scores.items():
                    results.setdefault((trial.level, method), []).append(astuple(scores))
            if output:
                with new_file(output / strip, force) as scratch:
                    save_strips(trials, scratch)
            show(done)
    # A grey clip has no colour to keep, and is left out of that column.
    rows = [
        (*key, *np.ma.masked_invalid(v).mean(axis=0).filled(np.nan).round(4))
        for key, v in results.items()
    ]
    width = 2 + max(len(method) for _, method in results)
    print(f"{'level':13}{'method':{width}}{'PSNR':>7}{'SSIM':>7}{'colour':>8}{'flicker':>9}")
    for level, method, psnr, ssim, kept, flicker in rows:
        print(f"{level:13}{method:{width}}{psnr:7.2f}{ssim:7.3f}{kept:8.0%}{flicker:9.2f}")
    with messages.status("Judging lamps, gratings and fast things"):
        truths = {name: judge(model, LEVELS[TRUTH_LEVEL]) for name, model in denoisers.items()}
    print(f"\n{f'truth at {TRUTH_LEVEL}':25}" + "".join(f"{name:>{width}}" for name in truths))
    for figure in next(iter(truths.values())):
        print(f"{figure:25}" + "".join(f"{row[figure]:{width}.2f}" for row in truths.values()))
    if output:
        with new_file(output / TRUTH_TABLE, force) as scratch:
            write_csv(scratch, ({"method": name} | row for name, row in truths.items()))
        columns = ("level", "method", *(field.name for field in fields(Scores)))
        with new_file(output / TABLE, force) as scratch:
            write_csv(scratch, (dict(zip(columns, row, strict=True)) for row in rows))


def fit_noise(
    still: Annotated[Path, typer.Argument(help="A session or file of a still scene.")],
    dark: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The same with the lens capped.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="PNG", help="Draw the fit beside the recording.")
    ] = None,
    unfiltered: Annotated[
        bool, typer.Option("--unfiltered", help="Every plane shows the same light, not R, G, B.")
    ] = False,
    black: common.Black = None,
    white: common.White = None,
    force: Force = False,
) -> None:
    """Fit the intensifier's noise, and print it as the [tube] table of a training recipe."""
    from icmos_app.files.stills import read_still_and_dark
    from icmos_models.evaluation.pictures import save_noise_plot
    from icmos_models.training.tube_fit import fit_tube, simulate

    if plot:
        for source in filter(None, (still, dark)):
            check_output(plot, force, source)
    frames, dark_frames = read_still_and_dark(still, dark, black, white, unfiltered, tell)
    tube = fit_tube(frames, dark_frames)
    print(
        "[tube]  # where white is the level that the denoiser lifts this scene to\n"
        f"electrons = {tube.electrons:.4g}  # a pixel at white; the gain is its inverse\n"
        f"spot_px = {tube.spot_px:.3f}\nflashes = {tube.flashes:.3g}  # a pixel and field\nread = "
        f"{tube.read:.3g}"
    )
    if dark is None:
        tell("With no --dark, the read noise is rough and the flashes are not counted.")
    if plot:
        with new_file(plot, force) as scratch:
            save_noise_plot(frames, simulate(tube, frames), scratch)
