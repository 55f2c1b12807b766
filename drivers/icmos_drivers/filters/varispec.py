"""CRi VariSpec. It echoes every byte, and echoes a refused command just like a good one."""

from contextlib import suppress

from icmos_drivers.errors import RigError
from icmos_drivers.field import Colour
from icmos_drivers.filters.base import TunableFilter
from icmos_drivers.filters.link import BadReplyError

ESCAPE = b"\x1b"
ALWAYS_SET, ERROR, EXERCISED, INITIALISED = 0x40, 0x20, 0x02, 0x01  # status bits
READY = EXERCISED | INITIALISED
PREPARING_S = 60.0  # twice the usual time
CAUSES = {
    1: "syntax error",
    4: "not initialised",
    6: "wrong mode",
    9: "no palette",
    12: "wavelength out of range",
    14: "jump too large",
}


class Varispec(TunableFilter):
    def _greet(self) -> None:
        self._link.drain()
        self._wait_until_ready(lambda: not self._powering_up(), PREPARING_S)
        self._recover()
        self._link.send(b"B 0\r")  # in its last reply format it may answer this, or not
        self._link.drain()
        self._set(b"G 0")
        self._set(b"R 1")
        self._prepare(EXERCISED, b"E 1")
        self._prepare(INITIALISED, b"I 1")
        match self._ask(b"V").split():
            case [_, lowest, highest, serial]:
                self._check_range(self._number(lowest), self._number(highest))
                self.name = f"VariSpec {serial.decode('latin-1')}"
            case words:
                raise self._link.bad_reply(b" ".join(words))

    def _prepare(self, bit: int, command: bytes) -> None:
        if not self._status() & bit:
            self._set(command)
            self._wait_until_ready(lambda: bool(self._status() & bit), PREPARING_S)

    def _powering_up(self) -> bool:
        return self._status() & READY != READY and self._immediate(b"!") != b">"

    def _recover(self) -> None:
        """ESC stops whatever it is doing, so it is sent only once that is known to be harmless."""
        self._link.drain()
        with suppress(BadReplyError):
            if not self._powering_up():
                self._link.send(ESCAPE)
        self._link.drain()

    def _tune(self, colour: Colour) -> float:
        self._set(b"W %.2f" % self._config.wavelengths_nm[colour])
        echoed_s = self._clock.now()
        self._check_accepted()
        return echoed_s

    def _start_sequence(self) -> None:
        palette = [b"D %.2f" % nm for nm in self._config.wavelengths_nm]
        for command in (b"G 0", b"C 1", *palette, b"M 0", b"P 0", b"G 1"):
            self._set(command)
        self._check_accepted()

    def _wavelength_now(self) -> float:
        return self._number(self._ask(b"W"))

    def _check_accepted(self) -> None:
        status = self._status()
        if status & READY != READY:
            raise RigError(f"{self._link.title} has restarted. Check its power.")
        if status & ERROR:
            code = self._number(self._ask(b"R"))
            self._set(b"R 1")
            cause = CAUSES.get(int(code), "see its manual")
            raise BadReplyError(f"{self._link.title} refused a command: error {code:g}, {cause}.")

    def _status(self) -> int:
        reply = self._immediate(b"@")
        if reply[0] & 0xC0 != ALWAYS_SET:
            raise self._link.bad_reply(reply)
        return reply[0]

    def _immediate(self, command: bytes) -> bytes:
        self._echoed(command)
        return self._link.read(1)

    def _set(self, command: bytes) -> None:
        self._echoed(command + b"\r")

    def _ask(self, letter: bytes) -> bytes:
        self._set(letter + b"?")
        reply = self._link.read_until(b"\r").strip()
        if reply[:1].upper() != letter:
            raise self._link.bad_reply(reply)
        return reply[1:]

    def _echoed(self, command: bytes) -> None:
        self._link.send(command)
        if (echo := self._link.read(len(command))) != command:
            raise self._link.bad_reply(echo)
