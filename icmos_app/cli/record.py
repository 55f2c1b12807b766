"""The command that records without a window."""

import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from icmos_app.cli.common import (
    DEFAULT_MODEL,
    Model,
    RigFile,
    Simulate,
    check_range,
    chosen_rig,
    messages,
    ready_denoiser,
    tell,
)
from icmos_app.errors import InputError
from icmos_app.files.output import move_aside

if TYPE_CHECKING:
    from icmos_app.lab.exposure import OverLight
    from icmos_app.pipeline.runner import Pipeline
    from icmos_app.session.recorder import Recorder
    from icmos_drivers.rig import Rig

POLL_S = 0.02


def record(
    folder: Annotated[Path, typer.Argument(help="A new or empty folder for the session.")],
    rig: RigFile = None,
    simulate: Simulate = False,
    seconds: Annotated[
        float | None, typer.Option(help="Stop after this long; Ctrl-C stops too.")
    ] = None,
    pre_trigger: Annotated[
        float, typer.Option(help="Wait for Enter, and keep this many seconds from before it.")
    ] = 0,
    notes: Annotated[str, typer.Option(help="Kept with the session.")] = "",
    mp4: Annotated[bool, typer.Option("--mp4", help="Also write a denoised MP4.")] = False,
    model: Model = DEFAULT_MODEL,
    force: Annotated[bool, typer.Option("--force", help="Move an existing session aside.")] = False,
) -> None:
    """Record every raw field. A line typed while it runs becomes a marker."""
    from icmos_app.lab.procedure import Feed
    from icmos_app.pipeline.denoise import denoising_pipeline
    from icmos_app.pipeline.frame import FrameRate
    from icmos_app.pipeline.runner import Pipeline, Stage
    from icmos_app.session.format import owning_session
    from icmos_app.session.recorder import LONGEST_PRE_TRIGGER_S, Recorder, Take, check_folder
    from icmos_drivers.rig import TUBE_WARNING

    check_range(seconds, "--seconds", lowest=0.001)
    check_range(pre_trigger, "--pre-trigger", highest=LONGEST_PRE_TRIGGER_S)
    replacing = force and owning_session(folder) == folder
    if replacing:
        folder = folder.resolve()
    else:
        check_folder(folder)
    denoiser = ready_denoiser(model) if mp4 else None

    with ExitStack() as running:
        source = running.enter_context(chosen_rig(rig, simulate))
        assert source.rig
        assert source.bench
        recorder = running.enter_context(
            closing(Recorder(source, denoiser.name if denoiser else None))
        )
        recorder.pre_trigger_s = pre_trigger
        feed = Feed(recorder.offer)
        if denoiser:
            movie = [Stage("movie", recorder.offer_frame)]
            pipeline = denoising_pipeline(
                source.fields,
                denoiser,
                movie,
                live=True,
                tap=feed.offer,
                rate=FrameRate.SUSTAINABLE,
            )
        else:
            pipeline = Pipeline(source.fields, [Stage("acquire", feed.offer)], live=True)
        running.enter_context(pipeline)
        typed = _typed_lines()
        # The first cycle is slow to come, and must not use a short time limit up.
        pipeline.wait_for(lambda: pipeline.report()[-1].done >= (1 if denoiser else 3))
        if pre_trigger:
            tell("Ready: press Enter to start recording.")
            pipeline.wait_for(lambda: not typed.empty())
            if typed.get() is None:
                raise InputError("--pre-trigger waits for Enter, but the input is closed.")
        if replacing:
            tell(f"Moved the old session to {move_aside(folder)}.")
        recorder.start(Take(folder, seconds, notes, mp4))
        for note in [TUBE_WARNING, *source.rig.notices] if rig else []:
            tell(note)
        if source.bench.trouble:
            tell(source.bench.trouble)
        with suppress(KeyboardInterrupt):
            _watch(recorder, source.rig, pipeline, feed.over_light, typed)
    summary = f"{recorder.summary()} {source.rig.account()}"
    if pipeline.failure:
        summary += f" The {pipeline.failure.stage} stage failed: {pipeline.failure.error}"
    if recorder.fell_short or pipeline.failure:
        raise InputError(f"{summary} {source.rig.fault}")
    tell(summary)


def _watch(
    recorder: "Recorder",
    rig: "Rig",
    pipeline: "Pipeline",
    light: "OverLight",
    typed: "SimpleQueue[str | None]",
) -> None:
    recording = recorder.recording
    assert recording
    warning = ""
    with messages.status("Recording") as status:
        while not recording.finished and not pipeline.source_ended:
            if light.warning != warning and (warning := light.warning):
                tell(warning)
            fault = f" Reconnecting. {rig.fault}" if rig.fault else ""
            status.update(Text(f"Recording: {recording.status()}.{fault}"))
            if not typed.empty() and (line := typed.get()) is not None:
                recorder.mark(line)
            time.sleep(POLL_S)


def _typed_lines() -> "SimpleQueue[str | None]":
    """None marks the end of the input."""
    lines = SimpleQueue[str | None]()

    def read() -> None:
        # Unbuffered, because Python aborts at exit if a thread holds the buffer's lock.
        with (
            suppress(OSError, ValueError, AttributeError),
            open(sys.stdin.fileno(), "rb", 0, closefd=False) as typed,
        ):
            for line in typed:
                lines.put(line.decode(sys.stdin.encoding, "replace").strip())
        lines.put(None)

    Thread(target=read, daemon=True).start()
    return lines
