"""What differs between the families in training: their data, their loss and their schedule."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor, nn

from icmos_models.errors import ModelError
from icmos_models.followers import BothWays, Timed
from icmos_models.fused.engine import FusedEngine
from icmos_models.layout import LOOK_AHEAD, PASS_CHANNELS
from icmos_models.model_file import ModelFile
from icmos_models.training import paper, polisher, sequences
from icmos_models.training.batches import Batch
from icmos_models.training.dkpnn import Dkpnn, State, look
from icmos_models.training.footage import Footage
from icmos_models.training.loss import frame_loss
from icmos_models.training.noise import Take
from icmos_models.training.recipe import PRESETS, Recipe
from icmos_models.training.sequences import Sequence

DECAY_SHARE = 0.6  # the rate falls to zero over this last part of the run
POLISHED_CYCLES = 4  # kept from each sequence

Photographer = Callable[[np.random.Generator], Take]


class Lesson(nn.Module, ABC):
    """Calling it with a batch and the step's number gives the loss and the last pictures."""

    cycles, crops_per_sequence = 1, 1
    gain: Tensor

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.register_buffer("gain", torch.ones(1))

    @abstractmethod
    def maker(self) -> Callable[[np.random.Generator], Sequence]:
        """It is sent to other processes, so it must not hold the lesson."""

    def prepare(self, sample: list[Batch]) -> None:
        """Fit whatever a new network takes from its data before the first step."""

    def optimisers(self) -> list[torch.optim.Optimizer]:
        """Muon for the trunk's matrices and Adam for the rest."""
        learnt = {name: w for name, w in self.named_parameters() if w.requires_grad}
        matrices = [
            learnt.pop(name) for name in list(learnt) if "trunk" in name and "weight" in name
        ]
        rate, decay = self.recipe.rate, self.recipe.weight_decay
        return [
            torch.optim.Muon(
                matrices, rate, 0.03 if decay is None else decay, adjust_lr_fn="match_rms_adamw"
            ),
            torch.optim.Adam(learnt.values(), 0.6 * rate, (0.9, 0.98), fused=True),
        ]

    def share_of_rate(self, step: int) -> float:
        return min(1.0, (self.recipe.steps + 1 - step) / (DECAY_SHARE * self.recipe.steps))


class LiveLesson(Lesson):
    """Back-propagation through time, with the state carried from one batch to the next."""

    cycles, crops_per_sequence = sequences.CHUNK, 12

    def __init__(self, recipe: Recipe, model: Dkpnn, photographer: Photographer) -> None:
        super().__init__(recipe)
        self.model, self._photographer = model, photographer
        self._states: dict[int, State] = {}

    def maker(self) -> Callable[[np.random.Generator], Sequence]:
        return partial(_flowing, self._photographer)

    def prepare(self, sample: list[Batch]) -> None:
        """Whiten on features like those to come, with the truth standing in for the history."""
        features = []
        for fields, flows, truth in (batch.chunk for batch in sample):
            memory = torch.rand_like(State.blank(fields[0]).memory) - 0.5
            features.append(look(fields[1], flows[1], self.gain, State(truth[0], memory)))
        self.model.trunk.stem.fit(torch.cat(features))

    def forward(self, batch: Batch, step: int) -> tuple[Tensor, Tensor]:
        state = self._states.get(batch.lane) or State.blank(batch.chunk.fields[0])
        state, losses = State(*(part * batch.carries_on for part in state)), []
        for fields, flows, truth in zip(*batch.chunk, strict=True):
            frame, state = self.model(fields, flows, self.gain, state)
            losses.append(frame_loss(frame, truth))
        self._states[batch.lane] = State(*(part.detach() for part in state))
        return torch.stack(losses).mean(), frame


class QualityLesson(Lesson):
    """Only the polisher learns. Its inputs come from the exported step, as they will in use."""

    crops_per_sequence = 36

    def __init__(
        self, recipe: Recipe, model: polisher.Polisher, step: ModelFile, photographer: Photographer
    ) -> None:
        super().__init__(recipe)
        self.model, self._make = model, partial(_with_passes, step, photographer)

    def maker(self) -> Callable[[np.random.Generator], Sequence]:
        return self._make

    def prepare(self, sample: list[Batch]) -> None:
        self.model.trunk.stem.fit(torch.cat([polisher.gather(*self._inputs(b)) for b in sample]))

    def forward(self, batch: Batch, step: int) -> tuple[Tensor, Tensor]:
        frame = self.model(*self._inputs(batch))
        return frame_loss(frame, batch.chunk.truth[0]).mean(), frame

    def _inputs(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        fields, forward, backward = batch.chunk.fields[0].split([3, *[PASS_CHANNELS] * 2], dim=1)
        return fields, self.gain, forward, backward


class PaperLesson(Lesson):
    """A run of another length than the paper's passes through the same schedule."""

    def __init__(self, recipe: Recipe, model: paper.PaperDkpnn, footage: Footage) -> None:
        super().__init__(recipe)
        if not footage.clips:
            raise ModelError("The paper's recipe needs videos, and the folder has none.")
        self.model, self._footage = model, footage

    def maker(self) -> Callable[[np.random.Generator], Sequence]:
        return partial(_as_in_paper, self._footage, self.recipe.crop)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        decay = 0.9 if self.recipe.weight_decay is None else self.recipe.weight_decay
        return [torch.optim.AdamW(self.parameters(), self.recipe.rate, weight_decay=decay)]

    def share_of_rate(self, step: int) -> float:
        return 1.0 if step <= 0.8 * self.recipe.steps else 0.1

    def forward(self, batch: Batch, step: int) -> tuple[Tensor, Tensor]:
        groups = self.model(batch.chunk.fields[0])
        papers_step = step * PRESETS["paper"]["steps"] / self.recipe.steps
        return paper.grouped_loss(groups, batch.chunk.truth[0], papers_step), groups.mean(dim=2)


def _flowing(photographer: Photographer, rng: np.random.Generator) -> Sequence:
    return sequences.with_flows(photographer(rng), rng)


def _as_in_paper(footage: Footage, side: int, rng: np.random.Generator) -> Sequence:
    return sequences.without_flows(sequences.photograph_as_in_paper(footage, side, rng))


@cache
def _both_ways(step: ModelFile, _process: int) -> BothWays:
    return BothWays(partial(FusedEngine, step, threads=1))


def _with_passes(step: ModelFile, photographer: Photographer, rng: np.random.Generator) -> Sequence:
    """Some frames have no later ones to look at, and some no earlier ones either."""
    take, both = photographer(rng), _both_ways(step, os.getpid())
    cycles = [Timed(fields, take.stride) for fields in take.fields]
    kept = set(rng.permutation(len(cycles))[:POLISHED_CYCLES])
    ahead = LOOK_AHEAD if rng.random() < 0.5 else 0
    both.reset(*take.fields.shape[2:])
    inputs, truth = [], []
    for index, cycle in enumerate(cycles[: max(kept) + 1]):
        planes = np.concatenate([cycle.fields, *both.passes(cycle, cycles[index + 1 :][:ahead])])
        if index in kept or index == ahead == 0:
            planes[: 2 + PASS_CHANNELS] *= both.leader.gain
            planes[-PASS_CHANNELS:-1] *= both.leader.gain
            inputs.append(planes)
            truth.append(take.truth[index] * both.leader.gain)
    return sequences.without_flows(Take(np.stack(inputs), np.stack(truth)))
