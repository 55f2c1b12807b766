"""icmos for scripts and notebooks. These names are kept stable; `docs/python.md` shows their use.

Pictures are (height, width, 3) float32 RGB in linear light, with black 0 and white 1.
"""

import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from icmos_app.errors import InputError, without_hint
from icmos_app.files.options import ImportOptions
from icmos_app.lab import metrics
from icmos_app.lab.metrics import Metrics, Region
from icmos_app.lab.procedure import Feed
from icmos_app.models import open_denoiser
from icmos_app.pipeline import frame as denoising
from icmos_app.pipeline.colour import true_colours
from icmos_app.pipeline.denoise import denoising_pipeline
from icmos_app.pipeline.frame import FrameRate
from icmos_app.pipeline.runner import Pipeline, Stage
from icmos_app.session.recorder import Recorder, Take
from icmos_app.sources import Source, replay_source, rig_source, simulated_source
from icmos_drivers.errors import RigError
from icmos_models.errors import ModelError

__all__ = [
    "Frame",
    "InputError",
    "Metrics",
    "ModelError",
    "RigError",
    "Video",
    "denoise",
    "measure",
    "open_file",
    "open_rig",
    "open_simulated",
]

Picture = NDArray[np.float32]
Name = str | PathLike[str]
POLL_S = 0.02


@dataclass(frozen=True, slots=True)
class Frame:
    """One colour frame. Its pictures are made, in calibrated colours, each time they are read."""

    _frame: denoising.Frame
    simulated: bool

    @property
    def raw(self) -> Picture:
        return true_colours(self._frame.raw.fields, self._frame.colour)

    @property
    def denoised(self) -> Picture:
        return true_colours(self._frame.denoised, self._frame.colour)

    @property
    def time_ns(self) -> int:
        """When the middle field's exposure began: Unix time, if the source knows it."""
        return self._frame.raw.time_ns

    @property
    def colours_verified(self) -> bool:
        return self._frame.raw.last.verified


class Video:
    """A rig or a recording, for use in a `with` block. It does one thing at a time."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._running: Pipeline | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stop()
        self._source.close()

    def frames(self, model: Name = "live", *, every_field: bool = False) -> Iterator[Frame]:
        """A recording gives every frame. A rig gives the newest, for as long as you ask.

        There is one for each cycle of three fields, or with `every_field`, one for each field.
        """
        self._stop()
        source, denoiser = self._source, open_denoiser(str(model))
        if source.player:
            reel = source.player.reel
            pipeline = denoising_pipeline(
                lambda _: (reel.field(position) for position in range(reel.count)),
                denoiser,
                [],
                live=False,
                look_ahead=True,
                rate=reel.frame_rate(
                    FrameRate.EVERY_FIELD if every_field else FrameRate.EVERY_CYCLE
                ),
            )
        else:
            feed = self._feed()
            rate = FrameRate.SUSTAINABLE if every_field else FrameRate.EVERY_CYCLE
            pipeline = denoising_pipeline(source.fields, denoiser, [], True, feed.offer, rate=rate)
        self._running = pipeline
        for frame in pipeline.results():
            if source.rig and feed.over_light.warning:
                warnings.warn(feed.over_light.warning, stacklevel=2)
            yield Frame(frame, source.simulated)

    def record(self, folder: Name, seconds: float, notes: str = "") -> int:
        """Write a rig's raw fields to a new session folder, and return how many there were."""
        source = self._source
        if source.rig is None or not seconds > 0:
            raise InputError("Recording needs a rig, and a time above 0 seconds.")
        self._stop()
        with closing(Recorder(source, None)) as recorder:
            feed = self._feed(recorder)
            with Pipeline(source.fields, [Stage("acquire", feed.offer)], live=True) as pipeline:
                pipeline.wait_for(lambda: pipeline.report()[0].done >= 3)
                recording = recorder.start(Take(Path(folder), seconds, notes))
                while not recording.finished:
                    time.sleep(POLL_S)
                    if feed.over_light.warning:
                        warnings.warn(feed.over_light.warning, stacklevel=2)
        if recorder.fell_short or pipeline.failure:
            raise InputError(f"{recorder.summary()} {source.rig.account()} {source.rig.fault}")
        return recording.fields

    def _feed(self, recorder: Recorder | None = None) -> Feed:
        if self._source.bench and self._source.bench.trouble:
            warnings.warn(self._source.bench.trouble, stacklevel=3)
        return Feed(recorder.offer if recorder else None)

    def _stop(self) -> None:
        if self._running:
            self._running.close()


def open_rig(rig_file: Name) -> Video:
    return Video(rig_source(Path(rig_file)))


def open_simulated(width: int = 1280, height: int = 1024) -> Video:
    return Video(simulated_source((width, height)))


def open_file(
    path: Name,
    *,
    black: float | None = None,
    white: float | None = None,
    order: str | None = None,
    offset: int = 0,
    mono: bool = False,
    gamma: float | None = None,
    rate: float | None = None,
    grey: bool = False,
) -> Video:
    """A session, or any file or folder that `icmos denoise` reads. Assumptions come as warnings."""
    source = replay_source(
        Path(path), ImportOptions(black, white, order, offset, mono, gamma, rate, grey=grey)
    )
    for note in source.notes:
        warnings.warn(without_hint(note), stacklevel=2)
    return Video(source)


def denoise(pictures: Iterable[ArrayLike], model: Name = "live") -> Iterator[Picture]:
    """Clean a run of your own pictures, whose channels were taken in the order R, G, B."""
    for frame in open_denoiser(str(model)).run(map(_planes, pictures)):
        yield frame.transpose(1, 2, 0)


def measure(picture: ArrayLike, region: tuple[int, int, int, int] | None = None) -> Metrics:
    """Roughness and RMSC of a picture, or of its region (x, y, width, height)."""
    planes = _planes(picture)
    return metrics.measure(Region(*region).cut(planes) if region else planes)


def _planes(picture: ArrayLike) -> Picture:
    pixels = np.asarray(picture)
    if pixels.shape[2:] != (3,) or not pixels.size or pixels.dtype.kind != "f":
        raise InputError(
            f"A picture is (height, width, 3) floats, not {pixels.shape} {pixels.dtype}."
        )
    if not np.isfinite(pixels).all():
        raise InputError("The picture holds NaN or infinite values.")
    return pixels.astype(np.float32, copy=False).transpose(2, 0, 1)
