"""Any mono GenICam camera, through harvesters."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from genicam import genapi, gentl

from icmos_drivers.cameras.feature_table import Feature, NamedFeatures
from icmos_drivers.cameras.features import EXPOSURE_US, GAIN, Features
from icmos_drivers.cameras.pixel_formats import FORMATS
from icmos_drivers.cameras.producers import (
    GENICAM_ERRORS,
    new_buffer_events,
    node_maps,
    one_line,
    opened_camera,
)
from icmos_drivers.config import GenicamConfig
from icmos_drivers.devices import Control, Frame
from icmos_drivers.errors import RigError

BUFFERS = 16
POLL_S = 0.001


class GenicamCamera:
    frame_rate: Control | None = None

    def __init__(self, config: GenicamConfig) -> None:
        self.name = config.serial or str(config.cti)
        self._cleanup = ExitStack()
        try:
            with self._in_use("cannot be opened", "Check that no other program is using it"):
                self._open(config)
        except BaseException:
            self.close()
            raise

    def _open(self, config: GenicamConfig) -> None:
        camera = opened_camera(config.cti, config.serial)
        self.name, self._acquirer = self._cleanup.enter_context(camera)
        self._acquirer.num_buffers = max(BUFFERS, self._acquirer.min_num_buffers)
        self._features = Features(self._acquirer.remote_device.node_map)
        # The rig file's own go first, since a user set would undo all that came before it.
        named = NamedFeatures(node_maps(self._acquirer) if config.features else [])
        named.apply(config.features or ())
        self.notices = self._features.configure(config)
        named.check_kept()
        self._read_controls()
        tick_rate = self._features.control(("GevTimestampTickFrequency",))
        self._ticks_per_s = _optional(self._acquirer.device.module, "timestamp_frequency") or (
            tick_rate.value if tick_rate else 0
        )

    def set_exposure(self, seconds: float) -> None:
        self._set(EXPOSURE_US, 1e3 * seconds, "exposure_ms", 1e-3)

    def set_gain(self, gain: float) -> None:
        self._set(GAIN, gain, "gain", 1.0)

    def set_frame_rate(self, hz: float) -> None:
        with self._in_use():
            self._features.set_frame_rate(hz)
            self._read_controls()

    def _set(self, names: tuple[str, ...], value: float, key: str, unit: float) -> None:
        with self._in_use():
            locked = self._acquirer.is_acquiring() and not genapi.is_writable(
                self._features.find(*names)
            )
            if locked:
                self.stop()
            try:
                self._features.set_number(names, value, key, unit)
            finally:
                self._read_controls()
                if locked:
                    self.start()

    def _read_controls(self) -> None:
        self.exposure_s = self._features.control(EXPOSURE_US, 1e-6)
        self.gain = self._features.control(GAIN)
        if not self._acquirer.is_acquiring() or self.frame_rate is None:
            self.frame_rate = self._features.frame_rate()
        elif now := self._features.frame_rate():  # a setting may be locked only while streaming
            self.frame_rate = replace(self.frame_rate, value=now.value)

    def start(self) -> None:
        with self._in_use("will not start"):
            self._acquirer.start()

    def stop(self) -> None:
        with self._in_use():
            self._acquirer.stop()

    def trigger(self) -> None:
        with self._in_use():
            self._acquirer.remote_device.node_map.TriggerSoftware.execute()

    def fetch(self, timeout_s: float) -> Frame | None:
        deadline, overtime = time.perf_counter() + timeout_s, 0
        with self._in_use():
            while overtime <= BUFFERS:
                overdue = time.perf_counter() >= deadline
                if (buffer := self._poll()) is not None:
                    try:
                        if _is_whole(buffer):
                            return self._copy(buffer)
                    finally:
                        buffer.parent.queue_buffer(buffer)
                    overtime += overdue  # whole ones may be waiting behind it
                elif overdue:
                    break
                else:
                    time.sleep(POLL_S)
        return None

    def _poll(self) -> Any:
        """Never waits. The producer's wait holds the GIL, which would stall the denoiser, and
        harvesters' spins until `time.time` moves on, which on Windows can take 15.6 ms.
        """
        events = new_buffer_events(self._acquirer)
        try:
            events.update_event_data(0)
        except gentl.TimeoutException:
            return None
        return events.buffer

    def _copy(self, buffer: Any) -> Frame:
        """The buffer's own description comes first, since the nodes can disagree with it."""
        nodes = self._acquirer.remote_device.node_map
        code = _optional(buffer, "pixel_format") or nodes.PixelFormat.get_int_value()
        if code not in FORMATS:
            raise RigError(
                f"The camera sends pixel format {code:#010x}, which is not mono; "
                "set camera.pixel_format."
            )
        width = _optional(buffer, "width") or nodes.Width.value
        height = _optional(buffer, "height") or nodes.Height.value
        start, end = _optional(buffer, "image_offset"), _optional(buffer, "size_filled") or None
        data = memoryview(buffer.raw_buffer)[start:end]
        pixels = FORMATS[code].unpack(data, width, height, _optional(buffer, "padding_x") or 0)
        return Frame(
            pixels,
            FORMATS[code].bits,
            _optional(buffer, "frame_id"),
            self._stamp_s(buffer),
        )

    def _stamp_s(self, buffer: Any) -> float | None:
        if stamp_ns := _optional(buffer, "timestamp_ns"):
            return stamp_ns / 1e9
        ticks = _optional(buffer, "timestamp") if self._ticks_per_s else None
        return ticks / self._ticks_per_s if ticks else None

    def close(self) -> None:
        self._cleanup.close()

    @contextmanager
    def _in_use(
        self, trouble: str = "is lost", advice: str = "Check its cable and its power"
    ) -> Iterator[None]:
        try:
            yield
        except GENICAM_ERRORS as error:
            detail = one_line(error)
            raise RigError(f"The camera {self.name} {trouble} ({detail}). {advice}.") from error


def _optional(module: Any, name: str) -> int | None:
    """A producer may leave out any piece of information."""
    try:
        return int(getattr(module, name))
    except gentl.GenericException:
        return None


def _is_whole(buffer: Any) -> bool:
    try:
        return bool(buffer.is_complete())
    except gentl.GenericException:
        return False


def features_of(cti: Path, serial: str | None) -> tuple[str, list[Feature]]:
    """A camera's name and its features, as they are. It sets nothing."""
    with opened_camera(cti, serial) as (name, acquirer):
        return name, NamedFeatures(node_maps(acquirer)).describe()
