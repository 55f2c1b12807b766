"""Watches a rig's fields go by, keeps the last few seconds of them, and starts recordings."""

import time
from collections import deque
from dataclasses import asdict, dataclass
from pathlib import Path
from threading import Lock
from typing import Any

from icmos_app.about import SOFTWARE
from icmos_app.errors import InputError
from icmos_app.export.live_movie import LiveMovie
from icmos_app.lab.calibration_file import describe_calibration
from icmos_app.pipeline.frame import Frame
from icmos_app.session.format import Happening, Manifest
from icmos_app.session.recording import Recording
from icmos_app.sources import Source
from icmos_drivers.field import Field, lost_between

LONGEST_PRE_TRIGGER_S = 30
PRE_TRIGGER_BYTES = 2**31  # eight seconds at the sensor's full rate
MOVIE = "denoised.mp4"
_MODE = ("lux", "gain", "verified")


@dataclass(frozen=True, slots=True)
class Take:
    """What the user asks of one recording."""

    folder: Path
    seconds: float | None = None
    notes: str = ""
    movie: bool = False
    pre_trigger: bool = True


def check_folder(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder} already exists, and is not an empty folder.")


class Recorder:
    def __init__(self, source: Source, model: str | None) -> None:
        assert source.rig
        self.pre_trigger_s = 0.0
        self.recording: Recording | None = None
        self.movie: LiveMovie | None = None
        self._source, self._rig, self._model = source, source.rig, model
        self._lock = Lock()
        self._recent = deque[tuple[Field, list[Field | Happening]]]()
        self._last: Field | None = None
        self._gaps_seen = 0

    @property
    def busy(self) -> bool:
        return self.recording is not None and not self.recording.finished

    @property
    def fell_short(self) -> bool:
        """Whether the last recording holds less than was asked for."""
        last = self.recording
        return not last or bool(last.failed or last.missed or not last.fields or self._rig.fault)

    def offer(self, field: Field) -> None:
        """Called for every field, before any stage that might drop it."""
        with self._lock:
            items: list[Field | Happening] = [*self._happenings_before(field), field]
            self._last = field
            if self.recording and not self.recording.ended:
                for item in items:
                    self.recording.add(item)
                return
            self._recent.append((field, items))
            while self._recent and (
                field.arrived_s - self._recent[0][0].arrived_s >= self.pre_trigger_s
                or len(self._recent) * field.pixels.nbytes > PRE_TRIGGER_BYTES
            ):
                self._recent.popleft()

    def offer_frame(self, frame: Frame) -> Frame:
        if self.movie and self.recording:
            self.movie.add(None if self.recording.ended else frame)
        return frame

    def start(self, take: Take) -> Recording:
        check_folder(take.folder)
        self.close()
        source, rig = self._source, self._rig
        calibration = None if rig.refusal else rig.settings.profile.calibration
        manifest = Manifest(
            software=SOFTWARE,
            started_ns=time.time_ns(),
            simulated=source.simulated,
            source=source.name,
            devices=rig.devices,
            rig=source.rig_config.model_dump(mode="json", exclude_none=True)
            if source.rig_config
            else None,
            settings={name: getattr(rig.settings, name) for name in ("exposure_s", "gain", "lux")},
            calibration=describe_calibration(calibration) if calibration else None,
            model=self._model,
            notes=take.notes,
        )
        before = self._tally()

        def losses() -> dict[str, float]:
            return {name: count - before[name] for name, count in self._tally().items()}

        # Not under the lock, since creating files may be slow, and the camera must not wait.
        recording = Recording(take.folder, manifest, take.seconds, losses)
        with self._lock:
            if self._recent and take.pre_trigger:
                recording.add_earlier(
                    [*(i for _, items in self._recent for i in items), _happening("trigger")]
                )
            self.recording = recording
            self._recent.clear()
        self.movie = LiveMovie(take.folder / MOVIE, manifest.simulated) if take.movie else None
        return recording

    def mark(self, text: str) -> None:
        if self.recording:
            self.recording.add(_happening("marker", text=text))

    def close(self) -> None:
        """Stop any recording, and wait until all of it is on the disk."""
        if self.recording:
            self.recording.stop()
            self.recording.wait()
        if self.movie:
            self.movie.close()

    def summary(self) -> str:
        assert self.recording
        trouble = (
            f" The MP4 stopped early: {self.movie.trouble}"
            if self.movie and self.movie.trouble
            else ""
        )
        return self.recording.summary() + trouble

    def _tally(self) -> dict[str, float]:
        return {
            **asdict(self._rig.losses),
            "gaps": self._rig.gap_count,
            "gap_seconds": self._rig.gap_seconds,
        }

    def _happenings_before(self, field: Field) -> list[Happening]:
        last, rig, found = self._last, self._rig, []
        if rig.gap_count != self._gaps_seen:
            self._gaps_seen, gap = rig.gap_count, rig.gaps[-1]
            found.append(
                _happening("gap", time_ns=gap.start_ns, seconds=gap.seconds, text=gap.cause)
            )
        if last and (lost := lost_between(last, field)):
            found.append(_happening("lost", fields=lost))
        if last and field.epoch != last.epoch:
            mode = {name: getattr(field, name) for name in _MODE}
            found.append(
                _happening(
                    "mode", text=field.profile.mode, exposure_s=rig.settings.exposure_s, **mode
                )
            )
        return found


def _happening(event: str, **details: Any) -> Happening:
    return Happening.model_validate({"event": event, "time_ns": time.time_ns(), **details})
