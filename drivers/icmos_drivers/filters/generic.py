"""Any filter controller whose commands and replies are written out in the rig file."""

from icmos_drivers.config import GenericConfig
from icmos_drivers.field import Colour
from icmos_drivers.filters.base import SerialFilter


class GenericFilter(SerialFilter):
    _config: GenericConfig
    name = "generic filter"

    def _greet(self) -> None:
        self.confirms = all(self._config.replies)
        for command in self._config.setup:
            self._send(command)
            self._link.drain()
        self._tune(Colour.RED)

    def _tune(self, colour: Colour) -> float:
        config = self._config
        sent = self._send(config.commands[colour])
        if not config.replies[colour]:
            return self._received_by(sent)
        self._link.expect(config.replies[colour], config.reply_end)
        return self._clock.now()

    def _send(self, command: str) -> bytes:
        line = (command + self._config.terminator).encode("latin-1")
        self._link.send(line)
        return line
