"""Makes noisy, fringed captures of a clip, and scores every method on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from icmos_models.denoiser import Denoiser
from icmos_models.errors import ModelError
from icmos_models.evaluation.baselines import aligned, baselines
from icmos_models.evaluation.scores import Scores, score, shown
from icmos_models.layout import Plane
from icmos_models.training.footage import read_frames, to_linear
from icmos_models.training.noise import Sensor, expose

LEVELS = {
    "paper-low": Sensor(read=0.02, shot=2e-3),
    "paper-high": Sensor(read=0.03, shot=4e-3),
    "tube-sharp": Sensor(read=0.004, electrons=10, spot_px=0.9, flashes=2e-5),
    "tube-bright": Sensor(read=0.004, electrons=3, spot_px=1.5, flashes=2e-5),
    "tube-dark": Sensor(read=0.004, electrons=0.5, spot_px=1.5, flashes=2e-5),
}
CYCLES, FEWEST_CYCLES = 12, 3
SCORED = 3  # cycles in a row, from the middle on, so that a model has settled and can look ahead
SMALLEST_SIDE = 16
NOISY = "noisy"


@dataclass(frozen=True, slots=True)
class Trial:
    level: str
    scores: dict[str, Scores]  # for each method
    pictures: dict[str, Plane]  # one frame from each method, and the truth


def compare(path: Path, denoisers: dict[str, Denoiser], single: bool) -> Iterator[Trial]:
    """With `single`, a model sees each cycle alone, as in the paper's own test."""
    frames = read_frames(path, 3 * CYCLES)
    if len(frames) < 3 * FEWEST_CYCLES or min(frames[0].shape[:2]) < SMALLEST_SIDE:
        raise ModelError(f"{path} needs {3 * FEWEST_CYCLES} frames, {SMALLEST_SIDE} pixels a side.")
    clip = [to_linear(frame) for frame in frames[: len(frames) // 3 * 3]]
    first = min(len(clip) // 6, len(clip) // 3 - SCORED)
    span = slice(first, first + SCORED)
    for level, sensor in LEVELS.items():
        take = expose(clip, sensor, np.random.default_rng(0))
        fields, truth = list(take.fields[span]), list(take.truth[span])
        unfringed = np.stack([sensor.expose(p, np.random.default_rng(0)) for p in truth[0]])
        sigma = float(np.std(shown(unfringed) - shown(truth[0])))
        results = {NOISY: fields}
        for name, baseline in baselines().items():
            results[name] = [baseline(cycle, sigma) for cycle in fields]
            results[f"{name}+Farneback"] = [aligned(frame) for frame in results[name]]
        for name, denoiser in denoisers.items():
            if single:
                results[name] = [next(denoiser.run([cycle])) for cycle in fields]
            else:
                results[name] = list(denoiser.run(take.fields[: span.stop + denoiser.look_ahead]))[
                    span
                ]
        pictures = {name: result[1] for name, result in results.items()} | {"truth": truth[1]}
        yield Trial(level, {name: score(r, truth) for name, r in results.items()}, pictures)
