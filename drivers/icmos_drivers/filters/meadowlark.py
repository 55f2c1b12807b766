"""Meadowlark voltage controllers, which drive one liquid-crystal cell on each channel."""

import re
from contextlib import suppress

from icmos_drivers.config import MeadowlarkConfig
from icmos_drivers.field import Colour
from icmos_drivers.filters.base import ATTEMPTS, SerialFilter
from icmos_drivers.filters.link import BadReplyError

# The same number is 6.5 times the voltage on a D5020, which is why the model is never guessed.
COUNTS_PER_VOLT = {"D3040": 6553.5, "D3050": 6553.5, "D5020": 1000.0}
SET_VOLTAGE = {"D3040": b"ld:%d,%d\r", "D3050": b"ld:%d,%05d\r", "D5020": b"inv:%d,%d\n"}
SKIPPED_LINES = 8  # some firmware answers a set too, in a form that is not documented


class Meadowlark(SerialFilter):
    _config: MeadowlarkConfig

    def _greet(self) -> None:
        self.name = f"Meadowlark {self._config.model}"
        if self._config.model == "D5020":
            self.confirms = self._reads_back()
        for channel in self._config.channels if self.confirms else ():
            self._read_back(channel)

    def _reads_back(self) -> bool:
        """A D5020 is known to answer `ld:` over raw USB, but not over a serial port."""
        self._ask_version()
        self._link.drain()
        for _ in range(ATTEMPTS):
            with suppress(BadReplyError):
                self._read_back(self._config.channels[0])
                return True
        return False

    def _ask_version(self) -> None:
        self._link.send(b"ver:?\n")
        if not (reply := self._link.read_until(b"\n").strip()).isascii():
            raise self._link.bad_reply(reply)

    def _tune(self, colour: Colour) -> float:
        config = self._config
        counts = [round(volts * COUNTS_PER_VOLT[config.model]) for volts in config.volts[colour]]
        wanted = dict(zip(config.channels, counts, strict=True))
        commands = b"".join(SET_VOLTAGE[config.model] % setting for setting in wanted.items())
        self._link.send(commands)
        if not self.confirms:
            sent_s = self._received_by(commands)
            self._ask_version()  # so that one that has lost its power is noticed
            return max(sent_s, self._clock.now())
        answered_s = []
        for channel, count in wanted.items():
            self._read_back(channel, count)
            answered_s.append(self._clock.now())
        return answered_s[0]

    def _read_back(self, channel: int, expected: int | None = None) -> None:
        self._link.send(b"ld:%d,?\r" % channel)
        for _ in range(SKIPPED_LINES):
            line = self._link.read_until(b"\n")
            reply = re.fullmatch(rb"\s*ld:\s*(\d+),\s*(\d+)\s*", line)
            if reply and int(reply[1]) == channel and expected in (None, int(reply[2])):
                return
        raise self._link.bad_reply(line)
