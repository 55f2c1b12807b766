"""Commands that enhance still pictures."""

import json
from dataclasses import asdict, replace
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from icmos_app.cli.common import (
    DEFAULT_MODEL,
    Force,
    Json,
    Model,
    progress_bar,
    ready_denoiser,
)
from icmos_app.errors import InputError
from icmos_app.files.output import check_output

if TYPE_CHECKING:
    from icmos_models.still.evaluation import Distance, Score

PAPER_SIGMAS = (60.0, 70.0, 80.0)

Seed = Annotated[int, typer.Option(min=0, max=2**32, help="The same seed gives the same result.")]

app = typer.Typer()


@app.command()
def enhance(
    source: Annotated[Path, typer.Argument(metavar="IN", help="A grey or colour picture.")],
    output: Annotated[Path, typer.Argument(metavar="OUT", help="A .png, .tif or .jpg.")],
    preset: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="default, fast or paper; or an ablation: dip, dip-if, dip-if1-pr or dip-if2-pr.",
        ),
    ] = "default",
    page: Annotated[int | None, typer.Option(min=1, help="Which page of a stack, from 1.")] = None,
    model: Model = DEFAULT_MODEL,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Clean and sharpen one picture, keeping its size and depth."""
    from icmos_app.enhance.photo import check_format, read_photo, write_photo
    from icmos_models.still import enhancer
    from icmos_models.still.presets import find_preset

    chosen = find_preset(preset)
    source.stat()
    check_output(output, force, source)
    photo = read_photo(source, page)
    check_format(photo, output)
    denoiser = ready_denoiser(model) if chosen.needs_denoiser else None
    with progress_bar("Enhancing", 1000) as show:
        pixels = enhancer.enhance(
            photo.pixels, preset, denoiser, seed=seed, progress=lambda x: show(round(1000 * x))
        )
        facts = {**photo.facts, "enhanced": preset.lower()}
        write_photo(replace(photo, pixels=pixels, facts=facts), output, force)


@app.command()
def evaluate_enhance(
    folder: Annotated[Path, typer.Argument(help="A folder of clean 8-bit pictures.")],
    method: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Repeat for more. All if none.")
    ] = None,
    sigma: Annotated[
        list[float] | None,
        typer.Option(min=1, max=255, help="Repeat for more. 60, 70 and 80 if none."),
    ] = None,
    crop: Annotated[
        int | None, typer.Option(min=16, help="Use only a square this wide, from the middle.")
    ] = None,
    images: Annotated[int | None, typer.Option(min=1, help="Use only the first so many.")] = None,
    grey: Annotated[bool, typer.Option("--grey", help="Turn the pictures grey first.")] = False,
    lpips: Annotated[bool, typer.Option(help="Its first use downloads 550 MB.")] = True,
    model: Model = DEFAULT_MODEL,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Add noise to clean pictures, and score the enhancer's presets, ablations and baselines."""
    from icmos_app.enhance.truths import read_truths
    from icmos_models.still.evaluation import METHODS, WITHOUT_TORCH, Trial, mean_score
    from icmos_models.still.presets import find_preset

    methods = list(dict.fromkeys(method or METHODS))
    sigmas = sorted(set(sigma or PAPER_SIGMAS))
    for name in methods:
        if name not in METHODS:
            raise InputError(f"There is no method '{name}'. Give one of: {', '.join(METHODS)}.")
    if set(methods) - set(WITHOUT_TORCH):
        find_preset("paper")
    truths = read_truths(folder, images, crop, grey)
    distance, denoiser = _lpips() if lpips else None, ready_denoiser(model)
    for name in {"default", "fast"} & set(methods):  # so that loading their code is not timed
        Trial(truths[0][:16, :16], sigmas[0], denoiser, seed).score(name, None)
    scores: dict[tuple[float, str], list[Score]] = {key: [] for key in product(sigmas, methods)}
    with progress_bar("Scores", len(scores) * len(truths)) as show:
        for level, (number, truth) in product(sigmas, enumerate(truths)):
            trial = Trial(truth, level, denoiser, seed + number)
            for name in methods:
                scores[level, name].append(trial.score(name, distance))
                show(sum(map(len, scores.values())))
    means = [mean_score(group) for group in scores.values()]
    if as_json:
        print(json.dumps([asdict(score) for score in means]))
        return
    print(f"Mean of {len(truths)} pictures" + (f", cropped to {crop}x{crop}" if crop else ""))
    _print_table(means)


def _lpips() -> "Distance":
    if not all(map(find_spec, ("huggingface_hub", "lpips", "safetensors", "torch"))):
        raise InputError(
            "LPIPS needs the `evaluate` extra: run `pip install '.[evaluate]'` in the project, "
            "or add --no-lpips."
        )
    from icmos_models.still.prior.lpips import Lpips

    return Lpips.download()


def _print_table(scores: "list[Score]") -> None:
    dip = {s.sigma: s.lpips for s in scores if s.method == "dip"}
    print(f"{'sigma':7}{'method':14}{'LPIPS':>7}{'vs dip':>8}{'PSNR':>7}{'SSIM':>7}{'CPU s':>9}")
    for s in scores:
        base = dip.get(s.sigma)
        lpips = "-" if s.lpips is None else f"{s.lpips:.3f}"
        change = f"{s.lpips / base - 1:+.1%}" if s.lpips and base else "-"
        print(
            f"{s.sigma:<7g}{s.method:14}{lpips:>7}{change:>8}"
            f"{s.psnr:7.2f}{s.ssim:7.3f}{s.seconds:9.2f}"
        )
