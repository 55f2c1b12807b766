"""Trains a DKPNN by back-propagation through time, and resumes from its last checkpoint."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from icmos_models.errors import ModelError
from icmos_models.training import checkpoint
from icmos_models.training.dkpnn import Dkpnn, State, look
from icmos_models.training.footage import Footage
from icmos_models.training.loss import frame_loss
from icmos_models.training.sequences import Batch, batches

SETTLING_STEPS = 100  # the rate warms up, and the weights are averaged, over this many
DECAY_SHARE = 0.6  # the rate falls to zero over this last part of the run
SAVE_EVERY = 250  # steps
HEAD_START = 60  # sequences made before the first step


@dataclass(frozen=True, slots=True)
class Recipe:
    steps: int
    seed: int = 0
    batch: int = 6
    crop: int = 128
    rate: float = 1.5e-3


def train(
    footage: Footage,
    weights: Path,
    recipe: Recipe,
    start: tuple[Dkpnn, int] | None,
    report: Callable[[int, float], None],
) -> None:
    """Train until `recipe.steps`, keeping the averaged weights in the file `weights`.

    `start` is a loaded checkpoint to carry on from. `report` gets each step and its loss.
    """
    torch.manual_seed(recipe.seed)
    torch.set_flush_denormal(True)
    model, done = start or (Dkpnn(), 0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model.to(device).train()
    gain = torch.ones(1, device=device)
    seed = (recipe.seed, done)
    stream = (
        b.to(device)
        for b in batches(footage, recipe.batch, recipe.crop, min(HEAD_START, recipe.steps), seed)
    )
    if done == 0:
        _fit_stem(model, [next(stream) for _ in range(min(recipe.steps, 20))], gain)

    optimisers = _optimisers(model)
    settling = min(SETTLING_STEPS, 1 + recipe.steps // 10)
    average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(1 - 1 / settling))
    state = None
    for step, batch in zip(range(done + 1, recipe.steps + 1), stream, strict=False):
        state = state or State.blank(batch.chunk.fields[0])
        state = State(*(part.detach() * batch.carries_on for part in state))
        losses = []
        for fields, flows, truth in zip(*batch.chunk, strict=True):
            state = model(fields, flows, gain, state)
            losses.append(frame_loss(state.frame, truth))
        loss = torch.stack(losses).mean()
        model.zero_grad()
        torch.autograd.backward(loss)
        if not torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5).isfinite():
            raise ModelError(
                f"Training diverged at step {step}; its last checkpoint can be resumed."
            )
        remaining = (recipe.steps + 1 - step) / (DECAY_SHARE * recipe.steps)
        for optimiser, share in optimisers:
            optimiser.param_groups[0]["lr"] = (
                recipe.rate * share * min(1, (step - done) / settling, remaining)
            )
            optimiser.step()
        average.update_parameters(model)
        report(step, loss.item())
        if step % SAVE_EVERY == 0 or step == recipe.steps:
            checkpoint.save(average.module, model.widths, step, weights)


def _optimisers(model: Dkpnn) -> list[tuple[torch.optim.Optimizer, float]]:
    """Muon for the trunk's matrices and Adam for the rest, each with its share of the rate."""
    matrices = [weight for weight in model.trunk.parameters() if weight.ndim == 2]
    rest = [weight for weight in model.parameters() if not any(weight is m for m in matrices)]
    return [
        (torch.optim.Muon(matrices, weight_decay=0.03, adjust_lr_fn="match_rms_adamw"), 1.0),
        (torch.optim.Adam(rest, betas=(0.9, 0.98), fused=True), 0.6),
    ]


def _fit_stem(model: Dkpnn, sample: list[Batch], gain: torch.Tensor) -> None:
    """Whiten on features like those to come, with the truth standing in for earlier output."""
    features = []
    for batch in sample:
        fields, flows, truth = batch.chunk
        memory = torch.rand_like(State.blank(fields[0]).memory) - 0.5
        features.append(look(fields[1], flows[1], gain, State(truth[0], memory)))
    model.trunk.stem.fit(torch.cat(features))
