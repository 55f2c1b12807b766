"""Puts a simulated controller on a pseudo-terminal, with a real line's delays and faults."""

import os
import random
import select
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread
from typing import Self

from icmos_drivers.errors import RigError
from icmos_drivers.simulated.controllers import Controller

BITS_PER_BYTE = 10


@dataclass(slots=True)
class LineFaults:
    """Chances for each exchange."""

    deaf: float = 0.0  # the command never arrives
    silence: float = 0.0  # the reply never does
    garbage: float = 0.0
    split: float = 0.0
    late: float = 0.0
    late_s: float = 0.0
    seed: int = 0


class SimulatedPort:
    """`path` names the port, and comes and goes with the plug, as a USB adapter's does."""

    def __init__(
        self,
        controller: Controller,
        path: Path,
        usb_delay_s: float | None = None,
        faults: LineFaults | None = None,
    ) -> None:
        """With no `usb_delay_s` the line is instant; with one it also keeps to its baud rate."""
        self.controller, self.path, self._usb_delay_s = controller, path, usb_delay_s
        self.faults = faults or LineFaults()
        self._chance = random.Random(self.faults.seed)
        self._unplugged = Event()
        self._thread: Thread
        self._ends: tuple[int, int]

    def __enter__(self) -> Self:
        self.plug_in()
        return self

    def __exit__(self, *_: object) -> None:
        self.unplug()

    def plug_in(self) -> None:
        if sys.platform == "win32":
            raise RigError("The simulated serial ports need Linux or macOS.")
        import tty

        device_end, computer_end = os.openpty()
        tty.setraw(computer_end)  # or the terminal would add its own echo
        self._ends = (device_end, computer_end)
        self.path.symlink_to(os.ttyname(computer_end))
        self._unplugged.clear()
        self._thread = Thread(target=self._serve, args=(device_end,), name="icmos-simulated-port")
        self._thread.start()

    def unplug(self) -> None:
        if not self._unplugged.is_set():
            self._unplugged.set()
            self._thread.join()
            self.path.unlink()
            for end in self._ends:
                os.close(end)

    def line_s(self, sent: int, answered: int) -> tuple[float, float]:
        """How long a command takes to arrive, and how much longer its reply takes to come back."""
        if self._usb_delay_s is None:
            return 0, 0
        byte_s = BITS_PER_BYTE / self.controller.baud
        # An echo runs alongside the command, one byte behind it.
        trailing = answered - sent + 1 if self.controller.echoes else answered
        return sent * byte_s, trailing * byte_s + self._usb_delay_s

    def _serve(self, end: int) -> None:
        clock = self.controller.optics.clock
        while not self._unplugged.is_set():
            if not select.select([end], [], [], 0.01)[0]:
                continue
            command = os.read(end, 1024)
            if self._happens(self.faults.deaf):
                continue
            clock.pause(self.line_s(len(command), 0)[0])
            reply = b"".join(self.controller.receive(bytes([byte])) for byte in command)
            if reply and not self._happens(self.faults.silence):
                clock.pause(self.line_s(len(command), len(reply))[1])
                self._send(end, reply)

    def _send(self, end: int, reply: bytes) -> None:
        if self._happens(self.faults.garbage):
            reply = self._chance.randbytes(self._chance.randint(1, 2 * len(reply)))
        if self._happens(self.faults.late):
            self._unplugged.wait(self.faults.late_s)  # in real time, as the driver's timeouts are
        if self._happens(self.faults.split):
            os.write(end, reply[: len(reply) // 2])
            reply = reply[len(reply) // 2 :]
            time.sleep(0.001)
        os.write(end, reply)

    def _happens(self, chance: float) -> bool:
        return self._chance.random() < chance
