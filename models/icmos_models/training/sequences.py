"""Turns shots into noisy field-sequential sequences with a known truth."""

from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from icmos_models.layout import CELL, FLOW_CHANNELS
from icmos_models.priors import PriorEstimator
from icmos_models.training.footage import Footage, to_linear
from icmos_models.training.noise import (
    Sensor,
    Take,
    expose,
    log_uniform,
    paper_sensor,
    random_sensor,
)
from icmos_models.training.shots import film, play

CHUNK = 3  # cycles that one gradient step sees; the state carries on into the next


class Sequence(NamedTuple):
    """Each is (cycles, channels, height, width); a batch has its own axis after the cycles."""

    fields: Tensor
    flows: Tensor
    truth: Tensor


def photograph(footage: Footage, rng: np.random.Generator, tube: Sensor | None = None) -> Take:
    """Red, green and blue come from three neighbouring pictures, which makes the fringes."""
    calm = rng.random() < 0.1
    cycles = CHUNK * int(rng.integers(8, 17) if calm else rng.integers(1, 5))
    size = (192, 224) if calm else (288, 384)
    # A denoiser that is slower than the camera sees only every second or third cycle.
    stride = int(rng.choice([1, 2, 3], p=[0.88, 0.09, 0.03]))
    filmed = 3 * cycles * stride
    cut = int(rng.integers(1, filmed)) if rng.random() < 0.1 else 0
    shots = (film(footage, length, size, calm, rng) for length in (cut, filmed - cut) if length)
    pictures = [p for i, p in enumerate(chain.from_iterable(shots)) if i // 3 % stride == 0]
    if rng.random() < 0.08:
        change, light = rng.integers(len(pictures)), log_uniform(rng, 0.3, 2)
        pictures[change:] = [light * picture for picture in pictures[change:]]

    sensor = random_sensor(rng)
    if tube and tube.electrons and rng.random() < 0.5:
        sensor = replace(tube, electrons=tube.electrons * log_uniform(rng, 0.3, 3))
    return expose(pictures, sensor, rng)._replace(stride=stride)


def photograph_as_in_paper(footage: Footage, side: int, rng: np.random.Generator) -> Take:
    """One cycle from a video played at one of three speeds, with Poisson-Gaussian noise."""
    frames = play(footage.clips[rng.integers(len(footage.clips))], 3, rng.integers(1, 4), rng)
    top, left = (rng.integers(max(1, length - side + 1)) for length in frames[0].shape[:2])
    crops = np.stack([frame[top : top + side, left : left + side] for frame in frames])
    margins = ((0, 0), (0, side - crops.shape[1]), (0, side - crops.shape[2]), (0, 0))
    linear = to_linear(np.pad(crops, margins, "symmetric"))
    return expose(list(linear), paper_sensor(rng), rng)


def with_flows(take: Take, rng: np.random.Generator) -> Sequence:
    estimator = PriorEstimator(reduction=int(rng.choice([1, 2, 4], p=[0.15, 0.5, 0.35])))
    flows = np.stack([estimator.estimate(cycle, take.stride).flows for cycle in take.fields])
    return Sequence(*(torch.from_numpy(part).half() for part in (take.fields, flows, take.truth)))


def without_flows(take: Take) -> Sequence:
    cycles, _, height, width = take.truth.shape
    flows = torch.zeros(cycles, FLOW_CHANNELS, height // CELL, width // CELL).half()
    return Sequence(
        torch.from_numpy(take.fields).half(), flows, torch.from_numpy(take.truth).half()
    )
