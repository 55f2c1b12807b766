"""What differs between the families in training: their data, their loss and their schedule."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from icmos_models import layout
from icmos_models.errors import ModelError
from icmos_models.followers import BothWays, Timed
from icmos_models.fused.engine import FusedEngine
from icmos_models.graph_engine import GraphEngine
from icmos_models.model_file import ModelFile
from icmos_models.training import paper, polisher, sequences
from icmos_models.training.batches import Batch, Batches
from icmos_models.training.dkpnn import Dkpnn, State
from icmos_models.training.footage import Footage
from icmos_models.training.format_2 import Format2Dkpnn
from icmos_models.training.loss import frame_loss, offset_loss
from icmos_models.training.muon import Muon
from icmos_models.training.noise import Take
from icmos_models.training.recipe import PRESETS, Recipe
from icmos_models.training.sequences import Sequence
from icmos_models.training.unet import WhitenedStem

DECAY_SHARE = 0.6  # the rate falls to zero over this last part of the run
POLISHED_CYCLES = 4  # kept from each sequence

OFFSET_WEIGHT = 0.1

Photographer = Callable[[bool, np.random.Generator], Take]  # is told whether to bin the pixels


class Lesson(nn.Module, ABC):
    """Calling it with a batch and the step's number gives the loss and the last pictures."""

    gain: Tensor

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.register_buffer("gain", torch.ones(1))

    @abstractmethod
    def sources(self, seed: tuple[int, ...]) -> list[Batches]:
        """They take turns. They are sent to other processes, so they must not hold the lesson."""

    def prepare(self, sample: list[Batch]) -> None:
        """Fit whatever a new network takes from its data before the first step."""

    def optimisers(self) -> list[torch.optim.Optimizer]:
        """Muon for the trunk's matrices and Adam for the rest."""
        learnt = {name: w for name, w in self.named_parameters() if w.requires_grad}
        matrices = [
            learnt.pop(name) for name in list(learnt) if "heads" not in name and "weight" in name
        ]
        rate, decay = self.recipe.rate, self.recipe.weight_decay
        return [
            Muon(matrices, rate, 0.03 if decay is None else decay),
            torch.optim.Adam(learnt.values(), 0.6 * rate, (0.9, 0.98), fused=True),
        ]

    def share_of_rate(self, step: int) -> float:
        return min(1.0, (self.recipe.steps + 1 - step) / (DECAY_SHARE * self.recipe.steps))


class LiveLesson(Lesson):
    """Back-propagation through time, with the state carried from one batch to the next."""

    def __init__(
        self, recipe: Recipe, model: Dkpnn | Format2Dkpnn, photographer: Photographer
    ) -> None:
        super().__init__(recipe)
        self.model, self._photographer = model, photographer
        self._states: dict[tuple[bool, int], State] = {}

    def sources(self, seed: tuple[int, ...]) -> list[Batches]:
        """Binned pixels are far cheaper, and teach all but the finest octave."""
        batch, crop, cycles = self.recipe.batch, self.recipe.crop, sequences.CHUNK
        binned, whole = (partial(_with_priors, self._photographer, b) for b in (True, False))
        cheap = Batches(binned, batch, crop // 2, cycles, 18, (*seed, 0))
        costly = Batches(whole, max(1, batch // 2), crop, cycles, 12, (*seed, 1))
        return [costly, cheap, cheap] if isinstance(self.model, Dkpnn) else [costly]

    @torch.no_grad()
    def prepare(self, sample: list[Batch]) -> None:
        """Whiten each stem on the features that the untrained networks give it."""
        stems = [module for module in self.modules() if isinstance(module, WhitenedStem)]
        given: dict[nn.Module, list[Tensor]] = {stem: [] for stem in stems}
        hooks = [stem.register_forward_pre_hook(lambda s, x: given[s].append(*x)) for stem in stems]
        for batch in sample:
            self(batch, 0)
        for stem, hook in zip(stems, hooks, strict=True):
            hook.remove()
            stem.fit(torch.cat(given[stem]))

    def forward(self, batch: Batch, step: int) -> tuple[Tensor, Tensor]:
        binned = batch.chunk.fields.shape[-1] == layout.CELL * batch.chunk.flows.shape[-1]
        blank = State.blank(batch.chunk.truth[0], batch.chunk.flows[0])
        state = State(
            *(p * batch.carries_on for p in self._states.get((binned, batch.lane), blank))
        )
        losses = []
        for cycle in map(Sequence._make, zip(*batch.chunk, strict=True)):
            fields, steady = cycle.fields.split(3, dim=1)
            frame, state, seen = self.model(fields, cycle.priors, self.gain, state, binned, steady)
            losses.append(frame_loss(frame, cycle.truth))
            if "offsets" in seen:
                small = cycle.truth if binned else functional.avg_pool2d(cycle.truth, 2)
                losses[-1] = losses[-1] + OFFSET_WEIGHT * offset_loss(
                    seen["offsets"], *cycle.teaching, small
                )
        self._states[binned, batch.lane] = State(*(part.detach() for part in state))
        return torch.stack(losses).mean(), frame


class QualityLesson(Lesson):
    """Only the polisher learns. Its inputs come from the exported step, as they will in use."""

    def __init__(
        self, recipe: Recipe, model: polisher.Polisher, step: ModelFile, photographer: Photographer
    ) -> None:
        super().__init__(recipe)
        self.model, self._make = model, partial(_with_passes, step, photographer)

    def sources(self, seed: tuple[int, ...]) -> list[Batches]:
        return [Batches(self._make, self.recipe.batch, self.recipe.crop, 1, 36, seed)]

    def prepare(self, sample: list[Batch]) -> None:
        self.model.trunk.stem.fit(torch.cat([polisher.gather(*self._inputs(b)) for b in sample]))

    def forward(self, batch: Batch, step: int) -> tuple[Tensor, Tensor]:
        frame = self.model(*self._inputs(batch))
        return frame_loss(frame, batch.chunk.truth[0]).mean(), frame

    def _inputs(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        fields, forward, backward = batch.chunk.fields[0].split(
            [3, *[layout.PASS_CHANNELS] * 2], dim=1
        )
        return fields, self.gain, forward, backward


class PaperLesson(Lesson):
    """A run of another length than the paper's passes through the same schedule."""

    def __init__(self, recipe: Recipe, model: paper.PaperDkpnn, footage: Footage) -> None:
        super().__init__(recipe)
        if not footage.clips:
            raise ModelError("The paper's recipe needs videos, and the folder has none.")
        self.model, self._footage = model, footage

    def sources(self, seed: tuple[int, ...]) -> list[Batches]:
        make = partial(_as_in_paper, self._footage, self.recipe.crop)
        return [Batches(make, self.recipe.batch, self.recipe.crop, 1, 1, seed)]

    def optimisers(self) -> list[torch.optim.Optimizer]:
        decay = 0.9 if self.recipe.weight_decay is None else self.recipe.weight_decay
        return [torch.optim.AdamW(self.parameters(), self.recipe.rate, weight_decay=decay)]

    def share_of_rate(self, step: int) -> float:
        return 1.0 if step <= 0.8 * self.recipe.steps else 0.1

    def forward(self, batch: Batch, step: int) -> tuple[Tensor, Tensor]:
        groups = self.model(batch.chunk.fields[0])
        papers_step = step * PRESETS["paper"]["steps"] / self.recipe.steps
        return paper.grouped_loss(groups, batch.chunk.truth[0], papers_step), groups.mean(dim=2)


def _with_priors(photographer: Photographer, binned: bool, rng: np.random.Generator) -> Sequence:
    return sequences.with_priors(photographer(binned, rng), binned, rng)


def _as_in_paper(footage: Footage, side: int, rng: np.random.Generator) -> Sequence:
    take = sequences.photograph_as_in_paper(footage, side, rng)
    return sequences.without_priors(take.fields, take.truth)


@cache
def _both_ways(step: ModelFile, _process: int) -> BothWays:
    if step.has_fused_kernels:
        return BothWays(partial(FusedEngine, step, threads=1))
    return BothWays(partial(GraphEngine, step, cuda=False))


def _with_passes(step: ModelFile, photographer: Photographer, rng: np.random.Generator) -> Sequence:
    """Some frames have no later ones to look at, and some no earlier ones either."""
    take, both = photographer(False, rng), _both_ways(step, os.getpid())
    cycles = list(map(Timed, take.fields, take.elapsed))
    kept = set(rng.permutation(len(cycles))[:POLISHED_CYCLES])
    ahead = layout.LOOK_AHEAD if rng.random() < 0.5 else 0
    both.reset(*take.fields.shape[2:])
    inputs, truth = [], []
    for index, cycle in enumerate(cycles[: max(kept) + 1]):
        planes = np.concatenate([cycle.fields, *both.passes(cycle, cycles[index + 1 :][:ahead])])
        if index in kept or index == ahead == 0:
            planes[: 2 + layout.PASS_CHANNELS] *= both.leader.gain
            planes[-layout.PASS_CHANNELS : -1] *= both.leader.gain
            inputs.append(planes)
            truth.append(take.truth[index] * both.leader.gain)
    return sequences.without_priors(np.stack(inputs), np.stack(truth))
