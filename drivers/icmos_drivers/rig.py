"""A rig as the app sees it: an endless run of fields that survives faults and counts them."""

import logging
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from threading import Event, Lock
from typing import Any

from icmos_drivers.calibration import Profile
from icmos_drivers.clock import Clock, StoppedError
from icmos_drivers.connection import Connection, Settings
from icmos_drivers.devices import Control
from icmos_drivers.errors import DoubtError, RigError
from icmos_drivers.field import Colour, Field, Levels
from icmos_drivers.parts import Parts
from icmos_drivers.sequencing.stream import Capture, Losses, Stream

RESTARTS_BEFORE_RECONNECTING = 3
FIRST_RETRY_S, LONGEST_RETRY_S = 0.25, 2.0
FIELDS_UNDER_WAY = 3  # a running camera applies a new setting only after these
KEPT_GAPS = 1000

TUBE_WARNING = (
    "Bright light can ruin the intensifier, and neither icmos nor the filter can shield it: "
    "cap the lens and cut the tube's power before any light goes on."
)
UNTIMED = (
    "The camera's frame rate is not known, so frames could queue or be lost unseen, and the "
    "colours stay unverified. Put the rate that is set on the camera in camera.frame_rate_hz, and "
    "check it with `icmos doctor`."
)


@dataclass(frozen=True, slots=True)
class Gap:
    """A time with no fields, from the last one before a fault to the first one after it."""

    start_ns: int  # Unix time
    seconds: float
    cause: str


class Rig:
    """One thread runs `fields`. Any other may read the attributes, and make requests."""

    def __init__(self, parts: Parts, clock: Clock | None = None) -> None:
        self.parts, self._clock = parts, clock or Clock()
        self.losses = Losses()
        self.gaps = deque[Gap](maxlen=KEPT_GAPS)
        self.gap_count, self.gap_seconds = 0, 0.0
        self.fault = ""  # why there are no fields just now
        self.lamp_fault = ""  # why the light is not as it was asked to be
        self.refusal = ""  # why the calibration is not in use
        self.notices: list[str] = []
        self.camera = self.devices = ""  # their names, once they have answered
        self.exposure_s: Control | None = None
        self.gain: Control | None = None

        timing = parts.timing
        exposure_s = timing.exposure_ms[Colour.GREEN] / 1e3 if timing.exposure_ms else None
        self.settings = Settings(exposure_s, timing.gain, parts.lamp.lux if parts.lamp else None)
        self._wanted = self.settings
        self._lock = Lock()
        self._connection: Connection | None = None
        self._opened = ExitStack()
        self._counter, self._epoch = -1, 0
        self._phase, self._phase_checked = 0, False
        self._last_field_s: float | None = None

    def request(self, **changes: Any) -> None:
        """Change some of the `Settings` before the next field."""
        with self._lock:
            self._wanted = replace(self._wanted, **changes)

    def preset(self, **changes: Any) -> None:
        """Change the `Settings` of a rig that is not yet connected, from its very first field."""
        self.settings = self._wanted = replace(self.settings, **changes)

    @property
    def wanted(self) -> Settings:
        """What `settings` will be once every request has been met."""
        return self._wanted

    def account(self) -> str:
        """The losses, in words."""
        losses = self.losses
        return (
            f"Frames: {losses.lost} lost, {losses.stale} stale, {losses.unconfirmed} unconfirmed, "
            f"{losses.transition} in transition. Gaps: {self.gap_count}, {self.gap_seconds:.1f} s."
        )

    @property
    def steps_by_itself(self) -> bool:
        return self.parts.open_filter is None

    def rotate_phase(self, steps: int, checked_in_epoch: int | None = None) -> bool:
        """Call red what was `steps` colours later. Tell whether the phase now counts as checked.

        A check of fields from an earlier epoch is void, since the phase may have slipped since.
        """
        with self._lock:
            if not self.steps_by_itself or checked_in_epoch not in (None, self._epoch):
                return False
            self._phase, self._phase_checked = self._phase + steps, checked_in_epoch is not None
            self._epoch += 1
            return self._phase_checked

    def connect(self) -> Connection:
        """Open the devices, if they are not open, and give them the present settings."""
        if self._connection is None:
            with ExitStack() as opened:
                parts, colour_filter = self.parts, None
                if parts.open_filter:
                    colour_filter = opened.enter_context(closing(parts.open_filter(self._clock)))
                camera = opened.enter_context(closing(parts.open_camera()))
                stream = Stream(camera, parts.timing, self._clock, self.losses)
                connection = Connection(stream, colour_filter, parts.settle_s)
                connection.apply(self.settings)
                self._connection, self._opened = connection, opened.pop_all()
            self.devices = " and ".join(device.name for device in (camera, colour_filter) if device)
            self.camera, self.notices = camera.name, connection.notices()
            self._read_controls(connection)
        return self._connection

    def close(self) -> None:
        self._connection = None
        self._opened.close()
        if self.parts.lamp:
            self.parts.lamp.close()

    def fields(self, stop: Event) -> Generator[Field, None, None]:
        """Yield until `stop` is set. A fault is raised only if there has never been a field."""
        self._clock.stop = stop
        with closing(self), suppress(StoppedError):
            failures = 0
            while True:
                try:
                    for field in self._run(self.connect()):
                        failures = 0
                        yield field
                except RigError as error:
                    failures += 1
                    if str(error) != self.fault:
                        logging.getLogger(__name__).warning("The rig has a fault: %s", error)
                    self.fault = str(error)
                    self._break()
                    if (
                        not isinstance(error, DoubtError)
                        or failures >= RESTARTS_BEFORE_RECONNECTING
                    ):
                        if self._last_field_s is None:
                            raise
                        self.close()
                        self._clock.sleep(
                            min(FIRST_RETRY_S * 2 ** min(failures - 1, 9), LONGEST_RETRY_S)
                        )

    def _break(self) -> None:
        with self._lock:
            self._epoch += 1
            self._phase_checked = False

    def _run(self, connection: Connection) -> Iterator[Field]:
        unsettled = 0
        for index, capture in enumerate(connection.captures()):
            if index == 0:  # the frame period is known now
                self._read_controls(connection)
                self.notices = connection.notices()
            if not capture.certain and UNTIMED not in self.notices:
                self.notices = [*self.notices, UNTIMED]
            if capture.doubtful:
                self._break()
            self._counter += 1 + capture.missed
            if unsettled:
                unsettled -= 1
                self.losses.transition += 1
                self._counter -= 1
            else:
                field = self._label(connection, capture)
                self._close_gap(field.arrived_s)
                yield field
            if self._wanted != self.settings:
                self._change_settings(connection)
                unsettled = 0 if self.parts.timing.sync == "software" else FIELDS_UNDER_WAY

    def _change_settings(self, connection: Connection) -> None:
        with self._lock:
            wanted = self._wanted = replace(
                self._wanted,
                exposure_s=_within(
                    self._wanted.exposure_s, self.exposure_s, self.settings.exposure_s
                ),
                gain=_within(self._wanted.gain, self.gain, self.settings.gain),
            )
            self._epoch += 1
        try:
            connection.apply(wanted)
        except RigError:
            self._wanted = self.settings  # reconnect with what is known to work
            raise
        self.settings = self._set_light(wanted)
        self._read_controls(connection)

    def _set_light(self, wanted: Settings) -> Settings:
        """A lamp that fails leaves the light unknown, and the video running."""
        lamp, self.lamp_fault = self.parts.lamp, ""
        if lamp is None or wanted.lux == lamp.lux:
            return wanted
        if wanted.lux is None or not lamp.offers(wanted.lux):
            lamp.lux = None  # a person is setting it
            return wanted
        try:
            lamp.set_lux(wanted.lux)
        except RigError as error:
            self.lamp_fault = str(error)
            self.request(lux=None)
            return replace(wanted, lux=None)
        return wanted

    def _read_controls(self, connection: Connection) -> None:
        self.exposure_s, self.gain = connection.exposure_control(), connection.camera.gain
        # From here on they are pinned, so that a camera that lost power comes back the same.
        found: dict[str, Any] = {
            name: control.value
            for name, control in (("exposure_s", self.exposure_s), ("gain", self.gain))
            if control and getattr(self.settings, name) is None
        }
        with self._lock:
            unasked = {
                name: value for name, value in found.items() if getattr(self._wanted, name) is None
            }
            self.settings, self._wanted = (
                replace(self.settings, **found),
                replace(self._wanted, **unasked),
            )

    def _close_gap(self, now_s: float) -> None:
        if self.fault and self._last_field_s is not None:
            seconds = now_s - self._last_field_s
            self.gaps.append(Gap(self._clock.unix_ns(self._last_field_s), seconds, self.fault))
            self.gap_count, self.gap_seconds = self.gap_count + 1, self.gap_seconds + seconds
        self.fault, self._last_field_s = "", now_s

    def _label(self, connection: Connection, capture: Capture) -> Field:
        frame, timing = capture.arrival.frame, self.parts.timing
        levels = Levels(timing.black_level or 0, timing.white_level or 2**frame.bits - 1)
        if levels.black >= levels.white:
            raise RigError(
                f"camera.black_level must be below {levels.white:g}, the camera's full scale."
            )
        profile = self._fitting_profile(frame.pixels.shape[::-1])
        with self._lock:
            return Field(
                frame.pixels,
                Colour((capture.colour - self._phase) % 3),
                self._counter,
                levels,
                capture.arrival.fetched_s,
                self._epoch,
                verified=capture.certain
                and (connection.filter.confirms if connection.filter else self._phase_checked),
                time_ns=self._clock.unix_ns(capture.started_s),
                camera_s=frame.camera_s,
                exposure_s=connection.stream.exposure_s,
                relative_exposure=connection.ratios[capture.colour],
                gain=self.gain.value if self.gain else None,
                lux=self.settings.lux,
                profile=profile,
            )

    def _fitting_profile(self, size: tuple[int, ...]) -> Profile:
        profile = self.settings.profile
        self.refusal = profile.calibration.misfit(self.camera, size) if profile.calibration else ""
        return replace(profile, calibration=None) if self.refusal else profile


def _within(value: float | None, control: Control | None, otherwise: float | None) -> float | None:
    if value is None or control is None:
        return otherwise
    return min(max(value, control.lowest), control.highest)
