"""One source running through one pipeline, and what a viewer must be told about it."""

import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from icmos_app.errors import explain
from icmos_app.files.reel import UNVERIFIED
from icmos_app.lab.procedure import Feed
from icmos_app.pipeline.assemble import Cycle
from icmos_app.pipeline.denoise import denoising_pipeline
from icmos_app.pipeline.display import Display, Picture
from icmos_app.pipeline.frame import FrameRate
from icmos_app.pipeline.runner import Stage, StageReport
from icmos_app.session.recorder import Recorder
from icmos_app.sources import Source
from icmos_app.window.pace import Pace
from icmos_models.denoiser import Denoiser


@dataclass(frozen=True, slots=True)
class Warnings:
    caution: str  # what the picture is, if not live and true
    alarm: str  # why the picture is not current
    fault: str  # what went wrong, and what to do
    set_aside: str  # why the dark frame is not in use


class Showing:
    def __init__(self, source: Source, denoiser: Denoiser, display: Display) -> None:
        self.source, self.display, self.pace = source, display, Pace()
        self.picture: Picture | None = None
        self.recorder = Recorder(source, denoiser.name) if source.rig else None
        self._received_s = time.perf_counter()
        self.newest: Cycle | None = None  # even while the picture is frozen
        self.frozen, self.feed = False, Feed(self.recorder.offer if self.recorder else None)
        stages, tap = display.stages(), self.feed.offer if source.rig else None
        if source.player:
            stages.insert(0, Stage("select", source.player.gate))
        elif self.recorder:
            stages.insert(0, Stage("movie", self.recorder.offer_frame))
        rate = FrameRate.SUSTAINABLE
        if source.player:
            reel = source.player.reel
            rate = reel.frame_rate(rate if reel.is_sequential else FrameRate.EVERY_CYCLE)
        # A recording can wait for the denoiser, and a seek's warm-up must lose nothing.
        self.pipeline = denoising_pipeline(
            source.fields, denoiser, stages, not source.player, tap, rate=rate
        )
        self.feed.stream, self._running = self.pipeline, ExitStack()
        if self.recorder:
            self._running.enter_context(closing(self.recorder))
        self._running.enter_context(self.pipeline)

    def close(self) -> None:
        """Stop the pipeline, release the devices and finish any recording."""
        self._running.close()

    @property
    def paused(self) -> bool:
        return self.source.player is not None and not self.source.player.playing

    @property
    def held(self) -> bool:
        return self.paused or self.frozen

    def new_picture(self) -> Picture | None:
        display, shown = self.display, self.picture
        picture: Picture | None = self.pipeline.output.take()
        if picture:
            self._received_s, self.newest = time.perf_counter(), picture.measured.frame.raw
            if self.frozen and shown:
                self.pace.note(picture.last_field.arrived_s)  # the stream is still watched
                picture = None
        if not picture and self.held and shown and shown.look != display.look:
            picture = display.show(display.measure(shown.measured.frame))
        self.picture = picture or shown
        return picture

    def reports(self) -> list[StageReport]:
        reports = (r for r in self.pipeline.report() if r.name not in ("select", "movie"))
        acquire, assemble, started, collected, *later, show = reports
        denoise = replace(
            started,
            dropped=started.dropped + collected.dropped,
            milliseconds=started.milliseconds + collected.milliseconds,
        )
        show = replace(show, dropped=show.dropped + self.pipeline.output.dropped)
        return [acquire, assemble, denoise, *later, show]

    def warnings(self) -> Warnings:
        source, picture, recorder = self.source, self.picture, self.recorder
        cautions = (
            source.caution,
            UNVERIFIED if picture and not picture.last_field.verified else "",
            "FROZEN" if self.frozen else "",
            "RECORDING" if recorder and recorder.busy else "",
        )
        alarm, fault = self._alarm_and_fault()
        faults = (self.feed.over_light.warning, fault, source.bench.trouble if source.bench else "")
        return Warnings(
            ", ".join(filter(None, cautions)),
            alarm,
            "\n".join(filter(None, faults)),
            self.newest.middle.dark_misfit if self.newest else "",
        )

    def _alarm_and_fault(self) -> tuple[str, str]:
        age_s, rig = time.perf_counter() - self._received_s, self.source.rig
        if failure := self.pipeline.failure:
            return "STOPPED", f"The {failure.stage} stage has failed. {explain(failure.error)}"
        if self.picture is None:
            return "Waiting for the first picture", ""
        if age_s > self.pace.patience_s and not self.source.player:
            fault = f"Reconnecting. {rig.fault}" if rig and rig.fault else ""
            return f"STALE: no new picture for {age_s:.0f} s", fault
        return "", ""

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
