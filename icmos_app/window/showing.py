"""One source running through one pipeline, and what a viewer must be told about it."""

import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from icmos_app.errors import explain
from icmos_app.files.reel import UNVERIFIED
from icmos_app.pipeline.denoise import denoising_pipeline
from icmos_app.pipeline.display import Display, Picture
from icmos_app.pipeline.runner import Stage, StageReport
from icmos_app.session.recorder import Recorder
from icmos_app.sources import Source
from icmos_app.window.pace import Pace
from icmos_models.denoiser import Denoiser


@dataclass(frozen=True, slots=True)
class Warnings:
    caution: str  # what the picture is, if not live and true
    alarm: str = ""  # why the picture is not current
    fault: str = ""  # what went wrong, and what to do


class Showing:
    def __init__(self, source: Source, denoiser: Denoiser, display: Display) -> None:
        self.source, self.display, self.pace = source, display, Pace()
        self.picture: Picture | None = None
        self.recorder = Recorder(source, denoiser.name) if source.rig else None
        self._received_s = time.perf_counter()
        self._drawn_with: object = None
        stages, tap = display.stages(), self.recorder.offer if self.recorder else None
        if source.player:
            stages.insert(0, Stage("select", source.player.gate))
        elif self.recorder:
            stages.insert(0, Stage("movie", self.recorder.offer_frame))
        # A recording can wait for the denoiser, and a seek's warm-up must lose nothing.
        self.pipeline = denoising_pipeline(source.fields, denoiser, stages, not source.player, tap)
        self._running = ExitStack()
        if self.recorder:
            self._running.enter_context(closing(self.recorder))
        self._running.enter_context(self.pipeline)

    def close(self) -> None:
        """Stop the pipeline, release the devices and finish any recording."""
        self._running.close()

    @property
    def paused(self) -> bool:
        return self.source.player is not None and not self.source.player.playing

    def new_picture(self) -> Picture | None:
        display = self.display
        choices = (display.view, display.region, display.auto_brightness)
        picture: Picture | None = self.pipeline.output.take()
        if picture is None and self.paused and self.picture and choices != self._drawn_with:
            picture = display.show(display.measure(self.picture.measured.frame))
            self._drawn_with = choices
        if picture:
            self._received_s = time.perf_counter()
        self.picture = picture or self.picture
        return picture

    def reports(self) -> list[StageReport]:
        *earlier, show = (r for r in self.pipeline.report() if r.name not in ("select", "movie"))
        return [*earlier, replace(show, dropped=show.dropped + self.pipeline.output.dropped)]

    def warnings(self) -> Warnings:
        picture, rig, caution = self.picture, self.source.rig, self.source.caution
        if picture and not picture.last_field.verified:
            caution = f"{caution}, {UNVERIFIED}".removeprefix(", ")
        age_s = time.perf_counter() - self._received_s
        if failure := self.pipeline.failure:
            return Warnings(
                caution,
                "STOPPED",
                f"The {failure.stage} stage has failed. {explain(failure.error)}",
            )
        if picture is None:
            return Warnings(caution, "Waiting for the first picture")
        if age_s > self.pace.patience_s and not self.source.player:
            fault = f"Reconnecting. {rig.fault}" if rig and rig.fault else ""
            return Warnings(caution, f"STALE: no new picture for {age_s:.0f} s", fault)
        return Warnings(caution)

    def rate_text(self) -> str:
        reports = self.reports()
        fields, frames = (sum(r.dropped for r in part) for part in (reports[:2], reports[2:]))
        pace = f"{self.pace.frames_per_s:.1f} frames/s"
        alarm = self.warnings().alarm
        if alarm:
            pace = "No video"
        elif self.paused:
            pace = "Paused"
        if self.source.player:
            return pace
        delay = "" if alarm else f"    delay {1e3 * self.pace.delay_s:.0f} ms"
        return f"{pace}{delay}    dropped: {fields} fields, {frames} frames"
