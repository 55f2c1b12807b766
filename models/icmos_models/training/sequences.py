"""Turns shots into noisy field-sequential sequences, and streams crops of them in batches."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, count
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from icmos_models.layout import CELL
from icmos_models.priors import PriorEstimator
from icmos_models.training.footage import Footage
from icmos_models.training.noise import log_uniform, random_sensor
from icmos_models.training.shots import film

CHUNK = 3  # cycles that one gradient step sees; the state carries on into the next
POOL = 500  # sequences kept, about 5 GB
CROPS_PER_SEQUENCE = 16  # making one costs several times as much as training on a crop of it


class Sequence(NamedTuple):
    """Each is (cycles, channels, height, width); a batch has its own axis after the cycles."""

    fields: Tensor
    flows: Tensor
    truth: Tensor  # the scene at green's instant


def make_sequence(footage: Footage, rng: np.random.Generator) -> Sequence:
    """Red, green and blue come from three neighbouring pictures, which makes the fringes."""
    calm = rng.random() < 0.1
    cycles = CHUNK * int(rng.integers(8, 17) if calm else rng.integers(1, 5))
    size = (192, 224) if calm else (288, 384)
    # A denoiser that is slower than the camera sees only every second or third cycle.
    stride = int(rng.choice([1, 2, 3], p=[0.88, 0.09, 0.03]))
    filmed = 3 * cycles * stride
    cut = int(rng.integers(1, filmed)) if rng.random() < 0.1 else 0
    shots = (film(footage, length, size, calm, rng) for length in (cut, filmed - cut) if length)
    pictures = (p for i, p in enumerate(chain.from_iterable(shots)) if i // 3 % stride == 0)
    light = np.ones(3 * cycles, np.float32)
    if rng.random() < 0.08:
        light[rng.integers(len(light)) :] = log_uniform(rng, 0.3, 2)

    sensor = random_sensor(rng)
    fields = np.empty((3 * cycles, *size), np.float32)
    truth = np.empty((cycles, *size, 3), np.float32)
    for index, picture in enumerate(pictures):
        fields[index] = sensor.expose(picture[..., index % 3] * light[index], rng)
        if index % 3 == 1:
            truth[index // 3] = sensor.truth(picture * light[index])
    stacked = fields.reshape(cycles, 3, *size)
    estimator = PriorEstimator(reduction=2 if rng.random() < 0.6 else 4)
    flows = np.stack([estimator.estimate(cycle, stride).flows for cycle in stacked])
    parts = (stacked, flows, np.ascontiguousarray(truth.transpose(0, 3, 1, 2)))
    return Sequence(*(torch.from_numpy(part).half() for part in parts))


def _crop(sequence: Sequence, side: int, rng: np.random.Generator) -> Sequence:
    """Cut out the busier of two random squares, and mirror it at random."""
    cells = side // CELL
    corners = rng.integers(np.array(sequence.flows.shape[-2:]) - cells + 1, size=(2, 2)).tolist()
    green = sequence.truth[:3, 1, ::CELL, ::CELL].float().sqrt()
    change = green.diff(dim=0).square().sum(dim=0)
    top, left = max(corners, key=lambda at: change[at[0] :, at[1] :][:cells, :cells].sum().item())
    fields, flows, truth = (
        part[
            ..., top * scale : (top + cells) * scale, left * scale : (left + cells) * scale
        ].float()
        for part, scale in zip(sequence, (CELL, 1, CELL), strict=True)
    )
    if rng.random() < 0.5:
        fields, flows, truth = (part.flip(-1) for part in (fields, flows, truth))
        flows[:, 0::2] *= -1
    if rng.random() < 0.5:
        fields, flows, truth = (part.transpose(-1, -2) for part in (fields, flows, truth))
        flows = flows.unflatten(1, (-1, 2)).flip(2).flatten(1, 2)
    return Sequence(fields, flows, truth)


def _crops(
    footage: Footage, side: int, head_start: int, seed: tuple[int, ...]
) -> Iterator[Sequence]:
    """Draw from a pool of sequences that a second thread keeps renewing, in a seeded order."""
    rng = np.random.default_rng(seed)
    with ThreadPoolExecutor(1) as maker:
        orders = (maker.submit(make_sequence, footage, rng.spawn(1)[0]) for _ in count())
        pool = deque((next(orders).result() for _ in range(head_start)), maxlen=POOL)
        for order in orders:
            for _ in range(CROPS_PER_SEQUENCE):
                yield _crop(pool[rng.integers(len(pool))], side, rng)
            pool.append(order.result())


@dataclass(frozen=True, slots=True)
class Batch:
    chunk: Sequence
    carries_on: Tensor  # (batch, 1, 1, 1): 0 where a new sequence starts, otherwise 1

    def to(self, device: torch.device) -> "Batch":
        return Batch(
            Sequence(*(part.to(device) for part in self.chunk)), self.carries_on.to(device)
        )


def batches(
    footage: Footage, size: int, side: int, head_start: int, seed: tuple[int, ...]
) -> Iterator[Batch]:
    """Each place in the batch plays one sequence to its end, so long runs are learnt too."""
    crops = _crops(footage, side, head_start, seed)
    places: list[deque[tuple[Tensor, ...]]] = [deque() for _ in range(size)]
    while True:
        carries_on = torch.tensor([float(bool(place)) for place in places]).view(-1, 1, 1, 1)
        for place in places:
            if not place:
                place.extend(zip(*(part.split(CHUNK) for part in next(crops)), strict=True))
        parts = zip(*(place.popleft() for place in places), strict=True)
        yield Batch(Sequence(*(torch.stack(part, dim=1) for part in parts)), carries_on)
