"""Times the real window: fed from memory at the sensor's rate, replaying, and scrubbing."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEventLoop, QTimer

from icmos_app.errors import InputError
from icmos_app.pipeline.denoise import FieldStream
from icmos_app.sources import Source, replay_source, simulated_source
from icmos_app.window.app import start_qt
from icmos_app.window.main import LiveWindow
from icmos_models.denoiser import Denoiser

SETTLING_FRAMES = 5
PATIENCE_S = 600

Paints = list[tuple[float, float]]  # when each picture was painted, and how late


def time_live(
    fields: FieldStream, size: tuple[int, int], denoiser: Denoiser, frames: int
) -> dict[str, float]:
    with _shown(replace(simulated_source(size), fields=fields), denoiser) as (window, paints):
        _seconds_until(window, lambda: len(paints) > SETTLING_FRAMES + frames)
    times, delays = np.array(paints[SETTLING_FRAMES:]).T
    return {
        "live frame": float(np.diff(times).mean()),
        "live delay, 99th percentile": float(np.percentile(delays, 99)),
    }


def time_replay(session: Path, denoiser: Denoiser) -> dict[str, float]:
    with _shown(source := replay_source(session), denoiser) as (window, paints):
        player = source.player
        assert player
        _seconds_until(window, lambda: not player.playing)
        seconds = {"replay frame": float(np.median(np.diff(np.array(paints)[:, 0])))}
        _seconds_until(window, lambda: player.settled)
        target = player.reel.cycle_near(player.reel.count // 2)

        def on_show() -> bool:
            picture = window.video.picture
            return picture is not None and picture.measured.frame.raw.members[0].position == target

        player.seek(target or 0)
        seconds["scrub, first picture"] = first = _seconds_until(window, on_show)
        seconds["scrub, warmed up"] = first + _seconds_until(window, lambda: player.settled)
    return seconds


@contextmanager
def _shown(source: Source, denoiser: Denoiser) -> Iterator[tuple[LiveWindow, Paints]]:
    start_qt()
    window, paints = LiveWindow(source, denoiser), Paints()
    window.video.painted.connect(
        lambda picture: paints.append(
            (now := time.perf_counter(), now - picture.last_field.arrived_s)
        )
    )
    window.show()
    try:
        yield window, paints
    finally:
        window.stop()
        window.close()


def _seconds_until(window: LiveWindow, condition: Callable[[], bool]) -> float:
    started, loop = time.perf_counter(), QEventLoop()
    while not condition():
        if window.failure or time.perf_counter() - started > PATIENCE_S:
            raise InputError(f"The window stopped. {window.showing.warnings().fault}")
        QTimer.singleShot(5, loop.quit)
        loop.exec()
    return time.perf_counter() - started
