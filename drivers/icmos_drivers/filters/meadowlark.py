"""Meadowlark voltage controllers, which drive one liquid-crystal cell on each channel."""

import re

from icmos_drivers.config import MeadowlarkConfig
from icmos_drivers.field import Colour
from icmos_drivers.filters.base import SerialFilter

# The same number is 6.5 times the voltage on a D5020, which is why the model is never guessed.
COUNTS_PER_VOLT = {"D3040": 6553.5, "D3050": 6553.5, "D5020": 1000.0}
SKIPPED_LINES = 8  # some firmware answers a set too, in a form that is not documented


class Meadowlark(SerialFilter):
    _config: MeadowlarkConfig

    def _greet(self) -> None:
        self.name = f"Meadowlark {self._config.model}"
        for channel in self._config.channels:
            self._read_back(channel)

    def _tune(self, colour: Colour) -> float:
        config = self._config
        counts = [round(volts * COUNTS_PER_VOLT[config.model]) for volts in config.volts[colour]]
        wanted = dict(zip(config.channels, counts, strict=True))
        form = b"ld:%d,%d\r" if config.model == "D3040" else b"ld:%d,%05d\r"
        self._link.send(b"".join(form % setting for setting in wanted.items()))
        answered_s = []
        for channel, count in wanted.items():
            self._read_back(channel, count)
            answered_s.append(self._clock.now())
        return answered_s[0]

    def _read_back(self, channel: int, expected: int | None = None) -> None:
        self._link.send(b"ld:%d,?\r" % channel)
        for _ in range(SKIPPED_LINES):
            line = self._link.read_until(b"\r\n")
            reply = re.fullmatch(rb"\s*ld:\s*(\d+),\s*(\d+)\s*", line)
            if reply and int(reply[1]) == channel and expected in (None, int(reply[2])):
                return
        raise self._link.bad_reply(line)
