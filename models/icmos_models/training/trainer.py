"""The one training loop: seeded, resumable, and on as many GPUs as `torchrun` starts it on."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.tensorboard import SummaryWriter

from icmos_models.errors import ModelError
from icmos_models.model_file import Family, ModelFile
from icmos_models.runtime import cpu_threads
from icmos_models.training import checkpoint
from icmos_models.training.batches import Batch
from icmos_models.training.checkpoint import NETWORKS, Checkpoint, Network
from icmos_models.training.dkpnn import Dkpnn
from icmos_models.training.export import export
from icmos_models.training.footage import Footage
from icmos_models.training.format_2 import Format2Dkpnn
from icmos_models.training.lessons import Lesson, LiveLesson, PaperLesson, QualityLesson
from icmos_models.training.loss import encode
from icmos_models.training.polisher import QualityDkpnn
from icmos_models.training.recipe import Recipe
from icmos_models.training.sequences import photograph

SETTLING_STEPS = 100  # the rate warms up, and the weights are averaged, over this many
SAVE_EVERY = 250  # steps
PREPARING_BATCHES = 20

Report = Callable[[int, float], None]


def new_network(recipe: Recipe) -> Network:
    torch.manual_seed(recipe.seed)
    return NETWORKS[recipe.family](*([recipe.widths] if recipe.widths else []))  # type: ignore[arg-type]


def lesson_for(recipe: Recipe, model: Network, footage: Footage) -> Lesson:
    photographer = partial(photograph, footage, tube=recipe.tube.sensor() if recipe.tube else None)
    if isinstance(model, Dkpnn | Format2Dkpnn):
        return LiveLesson(recipe, model, photographer)
    if isinstance(model, QualityDkpnn):
        step = ModelFile(export(model.step), Path("its live network"))
        return QualityLesson(recipe, model.polisher, step, photographer)
    return PaperLesson(recipe, model, footage)


def train(
    lesson: Lesson,
    start: Checkpoint,
    weights: Path,
    report: Report,
    curves: Path | None = None,
    new: bool = False,
) -> None:
    """Train `start.model` on from `start.step`, keeping its averaged weights in the file `weights`.

    `report` gets each step and its loss, and `curves` is a folder for TensorBoard. Of several
    processes, only the first reports and writes. A `new` network is first fitted to its data.
    """
    recipe, model, done = lesson.recipe, start.model, start.step
    with _place() as (device, rank), _writer(None if rank else curves, done) as writer:
        lesson.to(device).train()
        spare_cores = cpu_threads() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)) - 1
        workers = (
            spare_cores * (device.type == "cuda") if recipe.workers is None else recipe.workers
        )
        turns = lesson.sources((recipe.seed, done, rank))
        streams = {source: source.stream(max(0, workers)) for source in dict.fromkeys(turns)}
        stream = (next(streams[source]).to(device) for source in cycle(turns))
        if new:
            lesson.prepare(list(islice(stream, min(recipe.steps, PREPARING_BATCHES))))
        shared: nn.Module = lesson
        if distributed.is_initialized():  # binned batches leave the finest octave's network unused
            shared = DistributedDataParallel(lesson, find_unused_parameters=True)
        optimisers = lesson.optimisers()
        settling = min(SETTLING_STEPS, 1 + recipe.steps // 10)
        average = AveragedModel(model, multi_avg_fn=get_ema_multi_avg_fn(1 - 1 / settling))
        for step, batch in zip(range(done + 1, recipe.steps + 1), stream, strict=False):
            loss, frames = shared(batch, step)
            lesson.zero_grad()
            loss.backward()
            # The paper neither clips its gradients nor warms its rate up.
            plain = recipe.family is Family.PAPER
            if not torch.nn.utils.clip_grad_norm_(
                lesson.parameters(), 1e9 if plain else 0.5
            ).isfinite():
                raise ModelError(f"Training diverged at step {step}; resume it with a lower rate.")
            share = lesson.share_of_rate(step) * (1 if plain else min(1, (step - done) / settling))
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * share
                optimiser.step()
            if rank:
                continue
            average.update_parameters(model)
            report(step, loss.item())
            if writer:
                writer.add_scalar("loss", loss.item(), step)
                writer.add_scalar("rate", recipe.rate * share, step)
            if step % SAVE_EVERY == 0 or step == recipe.steps:
                checkpoint.save(Checkpoint(average.module, step, recipe.model_dump()), weights)  # type: ignore[arg-type]
                if writer:
                    writer.add_image("fields, frame and truth", _samples(batch, frames), step)


@contextmanager
def _place() -> Iterator[tuple[torch.device, int]]:
    """This process's device and rank."""
    cuda = torch.cuda.is_available()
    device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if cuda else "cpu")
    if cuda:
        torch.cuda.set_device(device)
    with ExitStack() as undo:
        torch.set_flush_denormal(True)
        undo.callback(torch.set_flush_denormal, False)
        if "RANK" in os.environ:
            distributed.init_process_group(distributed.get_default_backend_for_device(device))
            undo.callback(distributed.destroy_process_group)
        yield device, int(os.environ.get("RANK", 0))


def _writer(curves: Path | None, done: int) -> closing[SummaryWriter] | nullcontext[None]:
    return closing(SummaryWriter(curves, purge_step=done + 1)) if curves else nullcontext()


def _samples(batch: Batch, frames: Tensor) -> Tensor:
    rows = torch.cat([batch.chunk.fields[-1, :, :3], frames.detach(), batch.chunk.truth[-1]], dim=2)
    return encode(torch.cat(rows[:8].unbind(), dim=2)).clamp(0, 1)
