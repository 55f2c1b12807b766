"""What the serial filters share: opening, retrying and the settling time."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar

from icmos_drivers.clock import Clock
from icmos_drivers.config import SerialConfig, TunableConfig
from icmos_drivers.errors import RigError
from icmos_drivers.field import Colour
from icmos_drivers.filters.link import BadReplyError, Link

Result = TypeVar("Result")

ATTEMPTS = 3
READY_POLL_S = 0.5
USB_DELAY_S = 0.016
BITS_PER_BYTE = 12  # at most, with start, parity and stop bits


class SerialFilter(ABC):
    """Used from one thread, so one command is in flight at a time."""

    name: str
    confirms = True

    def __init__(self, config: SerialConfig, clock: Clock) -> None:
        self._config, self._clock = config, clock
        self._settle_s = config.settle_ms / 1e3
        self._link = Link(config)
        try:
            self._retrying(self._greet)
        except BaseException:
            self.close()
            raise

    def select(self, colour: Colour) -> float:
        return self._retrying(lambda: self._tune(colour)) + self._settle_s

    def close(self) -> None:
        self._link.close()

    @abstractmethod
    def _greet(self) -> None:
        """Bring the device to a known state, and check that it is what the rig file says."""

    @abstractmethod
    def _tune(self, colour: Colour) -> float:
        """Tune and confirm. Return when the first answer came, as settling counts from then."""

    def _recover(self) -> None:
        """Clear what a broken exchange left behind."""
        self._link.drain()

    def _received_by(self, sent: bytes) -> float:
        """When a device that does not answer will have had what was just sent."""
        return self._clock.now() + len(sent) * BITS_PER_BYTE / self._config.baud + USB_DELAY_S

    def _retrying(self, exchange: Callable[[], Result]) -> Result:
        attempt = 1
        while True:
            try:
                result = exchange()
            except BadReplyError:
                if attempt == ATTEMPTS:
                    raise
                attempt += 1
                self._clock.sleep(0)
                self._recover()
                continue
            if attempt > 1:  # that may have been the late answer, with the real one still to come
                self._link.drain()
            return result

    def _wait_until_ready(self, ready: Callable[[], bool], longest_s: float) -> None:
        deadline = self._clock.now() + longest_s
        while not ready():
            if self._clock.now() > deadline:
                raise RigError(
                    f"{self._link.title} is still not ready after {longest_s:g} s. "
                    "Let it warm up, and check its optics head."
                )
            self._clock.sleep(READY_POLL_S)


class TunableFilter(SerialFilter):
    """A filter that is told wavelengths, and can step through them on pulses."""

    _config: TunableConfig

    def arm(self) -> float:
        self._retrying(self._start_sequence)
        return self._clock.now() + self._settle_s

    def position(self) -> Colour:
        return self._retrying(self._colour_now)

    @abstractmethod
    def _start_sequence(self) -> None:
        """Load red, green and blue, stand on red, and obey pulses."""

    @abstractmethod
    def _wavelength_now(self) -> float: ...

    def _colour_now(self) -> Colour:
        now = self._wavelength_now()
        for colour, nm in zip(Colour, self._config.wavelengths_nm, strict=True):
            if abs(nm - now) < 0.5:
                return colour
        raise self._link.bad_reply(f"{now:g} nm".encode())

    def _number(self, text: bytes) -> float:
        try:
            return float(text)
        except ValueError:
            raise self._link.bad_reply(text) from None

    def _check_range(self, lowest: float, highest: float) -> None:
        if not all(lowest <= nm <= highest for nm in self._config.wavelengths_nm):
            raise RigError(
                f"{self._link.title} tunes from {lowest:g} to {highest:g} nm; "
                "change filter.wavelengths_nm."
            )
