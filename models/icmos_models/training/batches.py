"""Streams crops of sequences in batches, from as many processes as it takes to feed a GPU."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from icmos_models.layout import CELL
from icmos_models.training.sequences import Sequence

POOL_BYTES = 4 * 10**9  # of sequences, between all the workers


class Batch(NamedTuple):
    chunk: Sequence
    carries_on: Tensor  # (batch, 1, 1, 1): 0 where a new sequence starts, otherwise 1
    lane: int  # a batch carries on from the last one of the same lane

    def to(self, device: torch.device) -> "Batch":
        chunk = Sequence(*(part.to(device, non_blocking=True) for part in self.chunk))
        return Batch(chunk, self.carries_on.to(device), self.lane)


@dataclass
class Batches(IterableDataset[Batch]):
    """Each place in the batch plays one sequence to its end, so long runs are learnt too."""

    make: Callable[[np.random.Generator], Sequence]
    size: int
    side: int
    cycles: int  # that one gradient step sees
    crops_per_sequence: int  # making one costs several times as much as training on a crop of it
    seed: tuple[int, ...]

    def stream(self, workers: int) -> Iterator[Batch]:
        return iter(DataLoader(self, batch_size=None, num_workers=workers))

    def __iter__(self) -> Iterator[Batch]:
        lane, lanes = 0, 1
        if worker := get_worker_info():
            lane, lanes = worker.id, worker.num_workers
            cv2.setNumThreads(0)
        crops = self._crops(np.random.default_rng((*self.seed, lane)), POOL_BYTES // lanes)
        places: list[deque[tuple[Tensor, ...]]] = [deque() for _ in range(self.size)]
        while True:
            carries_on = torch.tensor([float(bool(place)) for place in places]).view(-1, 1, 1, 1)
            for place in places:
                if not place:
                    place.extend(zip(*(p.split(self.cycles) for p in next(crops)), strict=True))
            parts = zip(*(place.popleft() for place in places), strict=True)
            yield Batch(Sequence(*(torch.stack(part, dim=1) for part in parts)), carries_on, lane)

    def _crops(self, rng: np.random.Generator, room: int) -> Iterator[Sequence]:
        """Draw from a pool that is renewed as it is used, and faster while it is small."""
        pool = deque[Sequence]()
        for made in count(1):
            pool.append(self.make(rng))
            room -= sum(part.nbytes for part in pool[-1])
            while room < 0 and len(pool) > 1:
                room += sum(part.nbytes for part in pool.popleft())
            for _ in range(min(self.crops_per_sequence, 1 + made // 8)):
                chosen = pool[rng.integers(len(pool)) if self.crops_per_sequence > 1 else -1]
                yield crop(chosen, self.side, rng)


def crop(sequence: Sequence, side: int, rng: np.random.Generator) -> Sequence:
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
    for axis in (0, 1):
        if rng.random() < 0.5:
            fields, flows, truth = (part.flip(-1 - axis) for part in (fields, flows, truth))
            flows[:, axis::2] *= -1
    if rng.random() < 0.5:
        fields, flows, truth = (part.transpose(-1, -2) for part in (fields, flows, truth))
        flows = flows.unflatten(1, (-1, 2)).flip(2).flatten(1, 2)
    return Sequence(fields, flows, truth)
