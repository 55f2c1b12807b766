"""A serial line on which every wait has a deadline and every failure names the device."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import serial

from icmos_drivers.config import SerialConfig, WrittenOutConfig
from icmos_drivers.errors import RigError

if sys.platform == "win32":
    _PORT_ERRORS: tuple[type[Exception], ...] = (OSError, ValueError)
else:
    import termios

    _PORT_ERRORS = (OSError, ValueError, termios.error)  # the last is not an OSError

LONGEST_REPLY = 512  # bytes
LONGEST_QUIET_S = 0.1  # several times a USB adapter's 16 ms


class BadReplyError(RigError):
    """The port works, but the answer was missing or wrong, so another try may succeed."""


class Link:
    def __init__(self, config: SerialConfig, device: str = "filter") -> None:
        self.title, self._device = f"The {device} on {config.port}", device
        self._timeout_s = config.timeout_ms / 1e3
        self._port = serial.Serial(
            None,
            config.baud,
            timeout=self._timeout_s,
            write_timeout=self._timeout_s,
            exclusive=True,
        )
        self._port.port = config.port
        if isinstance(config, WrittenOutConfig):
            self._port.bytesize, self._port.stopbits = config.data_bits, config.stop_bits
            self._port.parity = config.parity[0].upper()
        try:
            self._port.open()
        except _PORT_ERRORS as error:
            number = getattr(error, "errno", None)
            raise RigError(
                f"{self.title} cannot be opened ({os.strerror(number) if number else error}). "
                f"Check its cable and {device}.port, that no other program is using it, "
                "and that you may use serial ports."
            ) from error

    def send(self, command: bytes) -> None:
        """Whatever is waiting cannot be this command's answer, so it is dropped."""
        with self._in_use():
            self._port.reset_input_buffer()
            self._port.write(command)

    def read(self, count: int) -> bytes:
        with self._in_use():
            reply = self._port.read(count)
        if len(reply) < count:
            raise self.bad_reply(reply)
        return reply

    def read_until(self, end: bytes) -> bytes:
        """Return the reply without its `end`."""
        with self._in_use():
            reply = self._port.read_until(end, LONGEST_REPLY)
        if not reply.endswith(end):
            raise self.bad_reply(reply)
        return reply.removesuffix(end)

    def expect(self, text: str, end: str) -> None:
        """Read one reply, which must be `text`. Each character stands for one byte."""
        expected = text.encode("latin-1")
        reply = self.read_until(end.encode("latin-1")) if end else self.read(len(expected))
        # The LF of a controller that ends its lines in CR LF may trail in from the last reply.
        if expected not in (reply, reply.strip()):
            raise self.bad_reply(reply)

    def drain(self) -> None:
        """Drop input until the line is quiet, or for one timeout if it never is."""
        deadline = time.perf_counter() + self._timeout_s
        with self._in_use():
            while time.perf_counter() < deadline:
                self._port.reset_input_buffer()
                time.sleep(min(LONGEST_QUIET_S, self._timeout_s / 4))
                if not self._port.in_waiting:
                    return

    def bad_reply(self, reply: bytes) -> BadReplyError:
        trouble = (
            f"gave the unexpected answer {repr(reply[:40])[1:]}" if reply else "does not answer"
        )
        keys = "filter.kind" if self._device == "filter" else f"{self._device}.commands"
        return BadReplyError(f"{self.title} {trouble}. Check its power, and {keys}, port and baud.")

    def close(self) -> None:
        with suppress(*_PORT_ERRORS):
            self._port.close()

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        try:
            yield
        except _PORT_ERRORS as error:
            raise RigError(f"{self.title} is lost. Check its cable and its power.") from error
