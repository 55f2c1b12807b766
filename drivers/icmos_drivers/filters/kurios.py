"""Thorlabs Kurios. Every exchange ends at its `>` prompt."""

from icmos_drivers.config import KuriosConfig
from icmos_drivers.errors import RigError
from icmos_drivers.field import Colour
from icmos_drivers.filters.base import TunableFilter

BLACK = 1
BANDWIDTHS = {"wide": 2, "medium": 4, "narrow": 8}  # also their bits in the reply to `OH?`
MANUAL, EXTERNAL_TRIGGER = 1, 3
READY = 2
WARMING_UP_S = 600.0


class Kurios(TunableFilter):
    _config: KuriosConfig

    def _greet(self) -> None:
        self._recover()
        identity = b" ".join(self._exchange(b"*IDN?"))
        if b"KURIOS" not in identity.upper():
            raise self._link.bad_reply(identity)
        self.name = " ".join(identity.decode("latin-1").split()[1:3])
        self._wait_until_ready(lambda: self._ask(b"ST") == READY, WARMING_UP_S)
        limits = sorted(self._number(line.partition(b"=")[2]) for line in self._exchange(b"SP?"))
        if len(limits) != 2:
            raise self._link.bad_reply(b"")
        self._check_range(*limits)
        self._set(b"OM=%d" % MANUAL)
        self._bandwidths = int(self._ask(b"OH"))
        self._choose_bandwidth()

    def _choose_bandwidth(self) -> None:
        offered = [name for name, bit in BANDWIDTHS.items() if self._bandwidths & bit]
        advice = f"set filter.bandwidth to one of: {', '.join(offered)}"
        if wanted := self._config.bandwidth:
            if wanted not in offered:
                raise RigError(f"{self._link.title} has no {wanted} band; {advice}.")
            self._set(b"BW=%d" % BANDWIDTHS[wanted])
        self._bandwidth = int(self._ask(b"BW"))
        if wanted and self._bandwidth != BANDWIDTHS[wanted]:
            raise self._link.bad_reply(b"BW=%d" % self._bandwidth)
        if self._bandwidth == BLACK:  # somebody may be counting on the dark, so we do not open it
            raise RigError(f"{self._link.title} is set to black; {advice}.")

    def _recover(self) -> None:
        self._link.send(b"\r")  # ends any half-sent command
        self._link.drain()

    def _tune(self, colour: Colour) -> float:
        self._set(b"WL=%d" % self._config.wavelengths_nm[colour])
        answered_s = self._clock.now()
        if self._colour_now() != colour:
            raise self._link.bad_reply(b"another wavelength")
        return answered_s

    def _start_sequence(self) -> None:
        self._set(b"OM=%d" % MANUAL)
        self._tune(Colour.BLUE)  # so that red can only mean the sequence's first entry
        self._set(b"DS=0")
        bandwidth = b" %d" % self._bandwidth if self._bandwidths & BANDWIDTHS["narrow"] else b""
        for entry, nm in enumerate(self._config.wavelengths_nm, start=1):
            self._set(b"SS=%d %d 1000%s" % (entry, nm, bandwidth))
        self._set(b"OM=%d" % EXTERNAL_TRIGGER)
        for _ in Colour:
            if self._colour_now() == Colour.RED:
                return
            self._set(b"ET=1")
        raise RigError(
            f"{self._link.title} does not step through its sequence; it needs firmware 3.1."
        )

    def _wavelength_now(self) -> float:
        return self._ask(b"WL")

    def _set(self, command: bytes) -> None:
        if complaint := self._exchange(command):
            raise self._link.bad_reply(b" ".join(complaint))

    def _ask(self, key: bytes) -> float:
        return self._number(b" ".join(self._exchange(key + b"?")).removeprefix(key + b"="))

    def _exchange(self, command: bytes) -> list[bytes]:
        self._link.send(command + b"\r")
        lines = (line.strip() for line in self._link.read_until(b">").splitlines())
        return [line for line in lines if line not in (b"", command)]
