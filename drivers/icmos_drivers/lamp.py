"""A lamp whose commands are written out in the rig file. It is sent nothing else."""

from icmos_drivers.config import LampConfig
from icmos_drivers.errors import RigError
from icmos_drivers.filters.link import Link


class SerialLamp:
    def __init__(self, config: LampConfig) -> None:
        self._config = config
        self._link: Link | None = None
        self.lux: float | None = None  # unknown until it is first set
        self.settle_s = config.settle_ms / 1e3

    def offers(self, lux: float) -> bool:
        return lux in self._config.lux

    def set_lux(self, lux: float) -> None:
        config, self.lux = self._config, None
        try:
            link = self._link = self._link or Link(config, "lamp")
            link.send(
                (config.commands[config.lux.index(lux)] + config.terminator).encode("latin-1")
            )
            if config.reply:
                link.expect(config.reply, config.reply_end)
        except RigError:
            self.close()  # so that the next try finds a lamp that was plugged in again
            raise
        self.lux = lux

    def close(self) -> None:
        if self._link:
            self._link.close()
            self._link = None
