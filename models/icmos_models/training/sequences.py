"""Turns shots into noisy field-sequential sequences with a known truth."""

from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from icmos_models import layout
from icmos_models.flow import find_flow, pyramid, rooted, warp
from icmos_models.fused.rows import halved
from icmos_models.layout import Plane
from icmos_models.priors import PriorEstimator
from icmos_models.training.dkpnn import steady_taps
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
SIZES = {True: ((192, 256), (128, 160)), False: ((288, 352), (192, 256))}  # binned?: usual, calm
TAUGHT = layout.OFFSET_CHANNELS
DOUBTFUL = 0.03  # a teacher's flow that leaves this error in the rooted light counts half


class Sequence(NamedTuple):
    """Each is (cycles, channels, height, width); a batch has its own axis after the cycles."""

    fields: Tensor  # and any other pictures that go into the network
    truth: Tensor
    flows: Tensor  # (x, y) pairs for each cell: the priors', then the teacher's
    cues: Tensor  # the rest of the priors, then the trust in each of the teacher's flows

    @property
    def priors(self) -> Tensor:
        return torch.cat(
            [self.flows[..., :-TAUGHT, :, :], self.cues[..., : -TAUGHT // 2, :, :]], -3
        )

    @property
    def teaching(self) -> tuple[Tensor, Tensor]:
        return self.flows[..., -TAUGHT:, :, :], self.cues[..., -TAUGHT // 2 :, :, :]


def photograph(
    footage: Footage, binned: bool, rng: np.random.Generator, tube: Sensor | None = None
) -> Take:
    """Red, green and blue come from three neighbouring pictures, which makes the fringes."""
    if rng.random() < (0.03 if binned else 0.08):
        return _noisy_photographs(footage, binned, rng)
    calm = rng.random() < 0.08
    cycles = CHUNK * int(rng.integers(8, 17) if calm else rng.integers(1, 5))
    # A denoiser that is slower than the camera skips cycles.
    most_skipped = rng.choice([0, 1, 2, 7], p=[0.86, 0.06, 0.05, 0.03])
    elapsed = 1 + rng.integers(most_skipped // 3, most_skipped + 1, cycles)
    moments = (3 * (elapsed.cumsum() - elapsed[0])[:, None] + (0, 1, 2)).ravel().tolist()
    cut = int(rng.integers(1, len(moments))) if rng.random() < 0.1 else 0
    size, scale = SIZES[binned][calm], 0.5 if binned else 1.0
    shots = (film(footage, m, size, scale, calm, rng) for m in (moments[:cut], moments[cut:]) if m)
    pictures = list(chain.from_iterable(shots))
    if rng.random() < 0.08:
        change, light = 3 * rng.integers(cycles), np.float32(log_uniform(rng, 0.2, 3))
        pictures[change:] = [light * picture for picture in pictures[change:]]

    sensor = random_sensor(rng, sharp=not binned)
    if tube and tube.electrons and rng.random() < 0.5:
        sensor = replace(tube, electrons=tube.electrons * log_uniform(rng, 0.3, 3))
    take = expose(pictures, sensor.binned() if binned else sensor, rng)
    return take._replace(elapsed=tuple(elapsed.tolist()))


def _noisy_photographs(footage: Footage, binned: bool, rng: np.random.Generator) -> Take:
    """What the still enhancer gives the network: one display-encoded picture a cycle."""
    size, scale = SIZES[binned][True], 0.5 if binned else 1.0
    stills = (next(film(footage, [0], size, scale, True, rng)) for _ in range(CHUNK))
    pictures = [still.clip(0, 1) ** np.float32(1 / layout.GAMMA) for still in stills]
    sensor = Sensor(read=scale * log_uniform(rng, 0.04, 0.3))
    return expose([picture for picture in pictures for _ in range(3)], sensor, rng)


def photograph_as_in_paper(footage: Footage, side: int, rng: np.random.Generator) -> Take:
    """One cycle from a video played at one of three speeds, with Poisson-Gaussian noise."""
    frames = play(footage.clips[rng.integers(len(footage.clips))], 3, rng.integers(1, 4), rng)
    top, left = (rng.integers(max(1, length - side + 1)) for length in frames[0].shape[:2])
    crops = np.stack([frame[top : top + side, left : left + side] for frame in frames])
    margins = ((0, 0), (0, side - crops.shape[1]), (0, side - crops.shape[2]), (0, 0))
    linear = to_linear(np.pad(crops, margins, "symmetric"))
    return expose(list(linear), paper_sensor(rng), rng)


def with_priors(take: Take, binned: bool, rng: np.random.Generator) -> Sequence:
    """Add the priors, and the flows of the clean pictures, which teach the offsets."""
    fields, clean, truth = (
        part if binned else np.stack([halved(cycle) for cycle in part]) for part in take[:3]
    )
    estimator = PriorEstimator(fine=rng.random() < 0.1)
    found = [estimator.estimate(*timed) for timed in zip(fields, take.elapsed, strict=True)]
    # A whole picture usually has brighter parts than so small a one, and so gets less gain.
    gain = float(np.median([priors.gain for priors in found])) ** min(1, rng.uniform(0.2, 1.5))
    priors = torch.from_numpy(np.stack([priors.planes for priors in found]))
    taught, trust = map(torch.from_numpy, _teach(rooted(clean, gain), rooted(truth, gain)))
    lifted = torch.from_numpy(take.fields) * gain
    parts = (
        [lifted, steady_taps(lifted, priors, binned)],
        [torch.from_numpy(take.truth) * gain],
        [priors[:, : layout.FLOW_CHANNELS], taught],
        [priors[:, layout.FLOW_CHANNELS :], trust],
    )
    return Sequence(*(torch.cat(part, dim=1).half() for part in parts))


def _teach(fields: Plane, truth: Plane) -> tuple[Plane, Plane]:
    """The flows to red, to blue and to the last frame, and how far each can be trusted."""
    flows, errors, light = [], [], truth.mean(axis=1)
    for cycle, (red, _, blue) in enumerate(fields):
        pairs = (truth[cycle, 0], red), (truth[cycle, 2], blue), light[[cycle, max(0, cycle - 1)]]
        for here, there in pairs:
            flows.append(find_flow(pyramid(here), pyramid(there)))
            errors.append(np.square(here - warp(there, flows[-1])))
    cells = (len(fields), -1, *flows[0].shape[1:])
    trust = 1 / (1 + halved(halved(np.stack(errors))).reshape(cells) / DOUBTFUL**2)
    trust[0, 2] = 0
    return np.reshape(flows, cells), trust.astype(np.float32)


def without_priors(fields: Plane, truth: Plane) -> Sequence:
    cycles, _, height, width = truth.shape
    nothing = torch.zeros(cycles, 0, height // layout.CELL, width // layout.CELL)
    return Sequence(
        torch.from_numpy(fields).half(), torch.from_numpy(truth).half(), nothing, nothing
    )
