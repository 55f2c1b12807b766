"""Times what users do, through Python, the command and the window."""

import os
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from icmos_app import api
from icmos_app.bench.pipeline import seconds_for
from icmos_app.bench.samples import STORED_CYCLES, Samples
from icmos_app.errors import InputError
from icmos_app.export.job import Export, Order
from icmos_app.files.opening import open_reel
from icmos_app.files.options import ImportOptions
from icmos_app.lab import defects
from icmos_app.preferences import STATE_VARIABLE
from icmos_app.window.bench import time_live, time_replay
from icmos_models.denoiser import Denoiser
from icmos_models.still.enhancer import enhance

EXPORTS = {"TIFF": "out.tif", "OME-TIFF": "out.ome.tif", "MP4": "out.mp4", "PNG frames": "out"}

Times = Iterator[tuple[str, float]]


def time_features(samples: Samples, denoiser: Denoiser, frames: int) -> dict[str, float]:
    """Seconds for each colour frame where the name says so, and otherwise for the whole job."""
    size = samples.stored[0].pixels.shape[::-1]
    with TemporaryDirectory(prefix="icmos-bench-") as name:
        folder, session = Path(name), Path(name, "session")
        # What the window remembers of these runs must not become the user's.
        os.environ[STATE_VARIABLE] = name
        samples.write_session(session, frames)
        times = {f"Python: {k}": s for k, s in _python(samples, session, denoiser, frames)}
        times |= {f"command: {k}": s for k, s in _commands(folder, str(denoiser.path))}
        window = time_live(samples.at_sensor_rate, (size[0], size[1]), denoiser, 5 * frames)
        window |= time_replay(session, denoiser)
    return times | {f"window: {k}": s for k, s in window.items()}


def _best(work: Callable[[], object]) -> float:
    return min(seconds_for(work) for _ in range(2))


def _python(samples: Samples, session: Path, denoiser: Denoiser, frames: int) -> Times:
    folder = session.parent

    def read(path: Path) -> None:
        with open_reel(path, ImportOptions(black=0, white=1023), lambda _: None) as reel:
            deque(map(reel.pixels, range(min(reel.count, 3 * STORED_CYCLES))), 0)

    with open_reel(session, ImportOptions(), lambda _: None) as reel:
        for kind, output in EXPORTS.items():
            export = Export(reel, Order(folder / output))
            seconds = seconds_for(partial(export.run, denoiser))
            yield f"export {kind}, a frame", seconds / export.total
        export = Export(reel, Order(folder / "fields.tif", every_field=True))
        seconds = seconds_for(partial(export.run, denoiser))
        yield "export TIFF at every field, a frame", seconds / export.total
    yield "read session, a frame", _best(partial(read, session)) / min(frames, STORED_CYCLES)
    yield "read MP4, a frame", _best(partial(read, folder / "out.mp4")) / min(frames, STORED_CYCLES)
    for kind, path in samples.write_foreign(folder).items():
        yield f"read {kind}, a frame", _best(partial(read, path)) / STORED_CYCLES
    with api.open_file(session) as video:
        pictures = (frame.denoised for frame in video.frames(str(denoiser.path)))
        picture = next(pictures)
        yield "frames(), a frame", seconds_for(lambda: deque(pictures, 0)) / max(1, frames - 1)
    yield "metrics of a whole frame", _best(lambda: api.measure(picture))
    yield "enhance a frame", seconds_for(lambda: enhance(picture, denoiser=denoiser))
    card = np.random.default_rng(0).normal(0.5, 0.005, (3, *picture.shape[:2])).astype(np.float32)
    yield (
        "work out dark and flat",
        _best(lambda: (defects.hot_pixels(card[0], 1023), defects.flat_field(card))),
    )


def _commands(folder: Path, model: str) -> Times:
    def run(*arguments: str) -> None:
        done = subprocess.run(
            [sys.executable, "-m", "icmos_app", *arguments],
            cwd=folder,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise InputError(f"`icmos {arguments[0]}` failed: {done.stderr}")

    using = ("--model", model, "--force")
    jobs = {
        "start-up": ("--version",),
        "info": ("info", "session"),
        "snapshot": ("export", "session", "one.png", *using),
        "metrics": ("metrics", "one.png"),
        "enhance": ("enhance", "one.png", "two.png", *using),
        **{
            f"export {kind}": ("export", "session", output, *using)
            for kind, output in EXPORTS.items()
        },
        "export TIFF at every field": ("export", "session", "out.tif", "--every-field", *using),
        "view, to the first picture and out": ("view", "session", "--seconds", "0", *using),
    }
    for name, arguments in jobs.items():
        yield name, seconds_for(partial(run, *arguments))
