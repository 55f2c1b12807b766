"""Any mono GenICam camera, through harvesters."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from genicam import genapi, gentl

from icmos_drivers.cameras.features import EXPOSURE_US, GAIN, Features
from icmos_drivers.cameras.pixel_formats import FORMATS
from icmos_drivers.cameras.producers import cameras_of, loaded_producer, release_acquirer
from icmos_drivers.config import GenicamConfig
from icmos_drivers.devices import Frame
from icmos_drivers.errors import RigError

BUFFERS = 16
POLL_S = 0.001
SHORTEST_FETCH_S = 1e-4  # zero would wait for ever


class GenicamCamera:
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
        harvester = self._cleanup.enter_context(loaded_producer(config.cti))
        found = cameras_of(harvester)
        chosen = [
            index for index, (serial, _) in enumerate(found) if config.serial in (None, serial)
        ]
        if len(chosen) != 1:
            listed = ", ".join(f"{serial} ({model})" for serial, model in found) or "none"
            raise RigError(
                f"Cannot {'choose' if chosen else 'find'} the camera {config.serial or ''} among "
                f"those that {config.cti.name} sees: {listed}. "
                "Check its cable and its power, and camera.serial."
            )
        self.name = " ".join(reversed(found[chosen[0]]))
        with _keeping_ctrl_c():
            self._acquirer = harvester.create(chosen[0])
        self._cleanup.callback(release_acquirer, self._acquirer)
        self._acquirer.num_buffers = max(BUFFERS, self._acquirer.min_num_buffers)
        # Its wait holds the GIL, which would stall the denoiser, so `fetch` does the waiting.
        self._acquirer.timeout_period_on_update_event_data_call = 0
        self._features = Features(self._acquirer.remote_device.node_map)
        self.notices = self._features.configure(config)
        self._read_controls()

    def set_exposure(self, seconds: float) -> None:
        self._set(EXPOSURE_US, 1e3 * seconds, "exposure_ms", 1e-3)

    def set_gain(self, gain: float) -> None:
        self._set(GAIN, gain, "gain", 1.0)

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
        deadline = time.perf_counter() + timeout_s
        with self._in_use():
            overtime = 0
            while overtime <= BUFFERS:
                overdue = time.perf_counter() >= deadline
                if buffer := self._acquirer.try_fetch(timeout=SHORTEST_FETCH_S, is_raw=True):
                    try:
                        return self._copy(buffer)
                    finally:
                        buffer.parent.queue_buffer(buffer)
                if not overdue:
                    time.sleep(POLL_S)
                # None also stands for an incomplete buffer, with whole ones perhaps behind it.
                elif _optional(self._acquirer.data_streams[0], "num_awaiting_delivery"):
                    overtime += 1
                else:
                    break
        return None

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
        stamp_ns = _optional(buffer, "timestamp_ns")
        return Frame(
            pixels,
            FORMATS[code].bits,
            _optional(buffer, "frame_id"),
            stamp_ns / 1e9 if stamp_ns else None,
        )

    def close(self) -> None:
        self._cleanup.close()

    @contextmanager
    def _in_use(
        self, trouble: str = "is lost", advice: str = "Check its cable and its power"
    ) -> Iterator[None]:
        try:
            yield
        except (genapi.GenericException, gentl.GenericException) as error:
            detail = " ".join(str(error).split())
            raise RigError(f"The camera {self.name} {trouble} ({detail}). {advice}.") from error


def _optional(module: Any, name: str) -> int | None:
    """A producer may leave out any piece of information."""
    try:
        return int(getattr(module, name))
    except gentl.GenericException:
        return None


@contextmanager
def _keeping_ctrl_c() -> Iterator[None]:
    """On the main thread harvesters installs a handler that frees the camera in mid-fetch."""
    ours = signal.getsignal(signal.SIGINT)
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, ours)
