"""Figures that let a person check the numbers."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from icmos_models.evaluation.comparison import NOISY, Trial
from icmos_models.evaluation.scores import shown
from icmos_models.layout import Plane
from icmos_models.training.tube_fit import Noise

STRIP_SIDE = 256  # pixels


def save_strips(trials: list[Trial], path: Path) -> None:
    """A row for each level, cut where the fringes are worst."""
    first = trials[0].pictures
    error = np.square(first[NOISY] - first["truth"]).sum(axis=0)
    top, left = (_worst_span(error.sum(axis=axis)) for axis in (1, 0))
    figure = Figure((2.7 * len(first), 2.9 * len(trials)), layout="constrained")
    for row, trial in zip(figure.subplots(len(trials), len(first)), trials, strict=True):
        for axes, (name, picture) in zip(row, trial.pictures.items(), strict=True):
            cut = picture[:, top : top + STRIP_SIDE, left : left + STRIP_SIDE]
            axes.imshow(shown(cut).transpose(1, 2, 0), interpolation="nearest")
            caption = f"{trial.scores[name].psnr:.1f} dB" if name in trial.scores else trial.level
            axes.set_title(f"{name}, {caption}", fontsize=10, parse_math=False)
            axes.set_axis_off()
    figure.savefig(path, format="png")


def save_noise_plot(real: Plane, modelled: Plane, path: Path) -> None:
    figure = Figure((10, 4), layout="constrained")
    histogram, correlation = figure.subplots(1, 2)
    noises = {"recorded": Noise.of(real), "fitted model": Noise.of(modelled)}
    bins = np.linspace(-6, 10, 129) * noises["recorded"].residuals.std()
    for name, noise in noises.items():
        histogram.stairs(*np.histogram(noise.residuals, bins, density=True), label=name)
        correlation.plot(noise.autocorrelation(), marker="o", label=name)
    histogram.set(title="Histogram", xlabel="frame minus mean", ylabel="density", yscale="log")
    correlation.set(title="Autocorrelation", xlabel="distance, pixels")
    correlation.legend()
    figure.savefig(path, format="png")


def _worst_span(profile: Plane) -> int:
    return int(np.convolve(profile, np.hanning(min(STRIP_SIDE, len(profile))), "valid").argmax())
