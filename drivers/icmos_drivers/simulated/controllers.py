"""Filter controllers simulated byte by byte, so that the real drivers can be run against them."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping

from icmos_drivers.field import Colour
from icmos_drivers.simulated.optics import Optics


class Controller(ABC):
    baud = 9600
    echoes = False
    line_ends = b"\r"

    def __init__(self, optics: Optics) -> None:
        self.optics = optics
        self.commands: list[bytes] = []  # the latest, for tests to read
        self._line = b""

    def receive(self, byte: bytes) -> bytes:
        """Return the bytes that it sends back."""
        echo = byte if self.echoes else b""
        if byte not in self.line_ends:
            self._line += byte
            return echo
        line, self._line = self._line, b""
        self.commands = [*self.commands[-99:], line]
        self.optics.catch_up()
        return echo + self._answer(line.decode("latin-1")).encode("latin-1")

    @abstractmethod
    def _answer(self, line: str) -> str: ...


class _Tunable(Controller):
    def __init__(self, optics: Optics) -> None:
        super().__init__(optics)
        self.nm = 550.0
        self.sequence: list[float] = []
        self.entry, self.stepping = -1, False
        self.ready_s = -math.inf  # when it has finished powering up, or what it was told to do
        optics.pulse = self._pulse

    def _pulse(self, instant_s: float) -> None:
        if self.stepping:
            self._go_to(self.entry + 1, instant_s)

    def _go_to(self, entry: int, instant_s: float | None = None) -> None:
        self.entry = entry % len(self.sequence)
        self._tune(self.sequence[self.entry], instant_s)

    def _tune(self, nm: float, instant_s: float | None = None) -> None:
        self.nm = nm
        self.optics.change(Colour((nm < 580) + (nm < 495)), instant_s)

    def _ready(self) -> bool:
        return self.optics.clock.now() >= self.ready_s


class VarispecController(_Tunable):
    echoes = True
    lowest_nm, highest_nm = 400, 720
    error, aborted = 0, 0
    EXERCISED, INITIALISED = 0x02, 0x01
    prepared, _preparing = EXERCISED | INITIALISED, 0

    def power_up(self, seconds: float = 30) -> None:
        self._begin(self.EXERCISED | self.INITIALISED, seconds)

    def _begin(self, bits: int, seconds: float) -> None:
        self.prepared = self._state() & ~bits
        self._preparing, self.ready_s = bits, self.optics.clock.now() + seconds

    def _state(self) -> int:
        if self._ready():
            self.prepared, self._preparing = self.prepared | self._preparing, 0
        return self.prepared

    def receive(self, byte: bytes) -> bytes:
        if byte == b"@":
            return byte + bytes([0x40 | 0x20 * bool(self.error) | self._state()])
        if byte == b"!":
            return b"!>" if self._ready() else b"!<"
        if byte == b"\x1b":  # it stops any command, and at worst the power-up too
            self._line = b""
            if not self._ready():
                self._preparing, self.ready_s, self.aborted = 0, -math.inf, self.aborted + 1
            return byte
        return super().receive(byte)

    def _answer(self, line: str) -> str:
        letter, argument = line[:1], line[1:].strip()
        match letter, argument:
            case "V", "?":
                return f"v   137  {self.lowest_nm}.00  {self.highest_nm}.00 50527\r"
            case "W", "?":
                return f"W {self.nm:6.2f}\r"
            case "R", "?":
                return f"R {self.error:5}\r"
            case "R", "1":
                self.error = 0
            case "W", _ if not self._state() & self.INITIALISED:
                self.error = 4
            case "W" | "D", _ if re.fullmatch(r"\d+(\.\d+)?", argument):
                if not self.lowest_nm <= float(argument) <= self.highest_nm:
                    self.error = 12
                else:
                    (self._tune if letter == "W" else self.sequence.append)(float(argument))
            case "C", "1":
                self.sequence = []
            case "P", "0" if self.sequence:
                self._go_to(0)
            case "G", "0" | "1":
                self.stepping = argument == "1" and bool(self.sequence)
            case "E", "1":
                self._begin(self.EXERCISED, 12)
            case "I", "1":
                self._begin(self.INITIALISED, 30)
            case "B" | "M", "0":
                pass
            case _:
                self.error = 1
        return ""


class KuriosController(_Tunable):
    baud = 115200
    lowest_nm, highest_nm = 420, 730
    bandwidth, head = 2, 271

    def _answer(self, line: str) -> str:
        reply = (
            self._query(line[:-1]) if line.endswith("?") else self._set(*line.partition("=")[::2])
        )
        return f"{reply}\r>" if reply else ">"

    def _query(self, key: str) -> str:
        if key == "ST":
            return f"ST={1 + self._ready()}"
        return {
            "*IDN": "THORLABS KURIOS-VB1 SN-0000001 HW1.0 FW3.1 CN-0000001",
            "SP": f"WLmax={self.highest_nm}.000\rWLmin={self.lowest_nm}.000",
            "WL": f"WL={self.nm:.3f}",
            "BW": f"BW={self.bandwidth}",
            "OH": f"OH={self.head}",
        }.get(key, "CMD_NOT_DEFINED")

    def _set(self, key: str, text: str) -> str:
        numbers = [int(word) for word in text.split()] if re.fullmatch(r"[\d ]+", text) else []
        match key, numbers:
            case "WL", [nm]:
                if self.lowest_nm <= nm <= self.highest_nm:  # the real reply otherwise is not known
                    self._tune(nm)
            case "BW", [bandwidth]:
                self.bandwidth = bandwidth
            case "OM", [mode]:
                self.stepping, self.entry = mode == 3 and bool(self.sequence), -1
            case "DS", [0]:
                self.sequence = []
            case "SS", [entry, nm, _, *_]:
                self.sequence[entry - 1 : entry] = [nm]
            case "ET", [1]:
                self._pulse(self.optics.clock.now())
            case _:
                return "CMD_NOT_DEFINED"
        return ""


class MeadowlarkController(Controller):
    baud = 38400
    set_reply = ""  # whether real ones answer a set, and how, is not known

    def __init__(self, optics: Optics, colours: Mapping[tuple[int, ...], Colour]) -> None:
        """`colours` says what the cells do at these counts on the four channels."""
        super().__init__(optics)
        self.counts, self._colours = [0] * 4, colours

    def _answer(self, line: str) -> str:
        command = re.fullmatch(r"ld:([1-4]),(\?|\d{1,5})", line)
        if command is None:
            return ""
        channel = int(command[1])
        if command[2] == "?":
            return f"ld:{channel},{self.counts[channel - 1]}\r\n"
        return self._set(channel, int(command[2]), line)

    def _set(self, channel: int, count: int, line: str) -> str:
        self.counts[channel - 1] = count
        self.optics.change(self._colours.get(tuple(self.counts), self.optics.colour))
        return self.set_reply.format(line=line)


class D5020Controller(MeadowlarkController):
    """Takes a voltage only as `inv:`, which is all that is known of one on a serial port."""

    line_ends = b"\r\n"
    reads_back = True  # whether a real one does is not known

    def _answer(self, line: str) -> str:
        if line == "ver:?":
            return "ver:D5020\r\n"
        if command := re.fullmatch(r"inv:([12]),(\d{1,5})", line):
            return self._set(int(command[1]), int(command[2]), line)
        return super()._answer(line) if self.reads_back and line.endswith("?") else ""


class GenericController(Controller):
    reply = "OK\r"

    def _answer(self, line: str) -> str:
        if line not in Colour.__members__:
            return "ERROR\r"
        self.optics.change(Colour[line])
        return self.reply
