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

from icmos_models.training.sequences import Sequence

POOL_BYTES = 2 * 10**9  # of one source's sequences, between all the workers


class Batch(NamedTuple):
    chunk: Sequence
    carries_on: Tensor  # (batch, 1, 1, 1): 0 where a new sequence starts, otherwise 1
    lane: int  # a batch carries on from the last one of the same lane

    def to(self, device: torch.device) -> "Batch":
        chunk = Sequence(*(part.to(device, non_blocking=True) for part in self.chunk))
        return Batch(chunk, self.carries_on.to(device), self.lane)


@dataclass(eq=False)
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
    """Cut out the busiest of a few random squares, and mirror it at random."""
    cell = sequence.truth.shape[-1] // sequence.flows.shape[-1]
    cells, tries = side // cell, rng.choice([1, 2, 4])
    corners = rng.integers(np.array(sequence.flows.shape[-2:]) - cells + 1, size=(tries, 2))
    change = sequence.truth[:12, :, ::cell, ::cell].float().sqrt().diff(dim=0).square().sum((0, 1))
    top, left = max(corners, key=lambda at: change[at[0] :, at[1] :][:cells, :cells].sum().item())
    parts = [
        part[..., top * scale : (top + cells) * scale, left * scale : (left + cells) * scale]
        for part, scale in zip(sequence, (cell, cell, 1, 1), strict=True)
    ]
    mirrored = rng.random(2) < 0.5  # in x, and in y
    axes = [-1 - axis for axis in (0, 1) if mirrored[axis]]
    fields, truth, flows, cues = (part.float().flip(axes) for part in parts)
    pairs = flows.unflatten(1, (flows.shape[1] // 2, 2))
    pairs = pairs * torch.tensor(1 - 2 * mirrored).view(2, 1, 1)
    if rng.random() < 0.5:
        fields, truth, pairs, cues = (part.mT for part in (fields, truth, pairs.flip(2), cues))
    return Sequence(fields, truth, pairs.flatten(1, 2), cues)
