"""A frame grabber, which queues the frames that its link to the computer cannot carry yet."""

from collections import deque
from dataclasses import dataclass, field


@dataclass(slots=True)
class Grabber:
    link_s: float  # to carry one frame
    depth: int  # frames that it holds, with the one that it is sending
    renumbers: bool = False  # numbers the frames that it sends, so that a drop leaves no gap
    restamps: bool = False  # stamps a frame as it is sent, so that a wait leaves no trace
    sent: int = 0
    _leaving_s: deque[float] = field(default_factory=deque)

    @property
    def held(self) -> int:
        return len(self._leaving_s)

    def take(self, ready_s: float, stall_s: float) -> float | None:
        """Return when the frame will have crossed the link, or None if there is no room for it."""
        while self._leaving_s and self._leaving_s[0] <= ready_s:
            self._leaving_s.popleft()
        if self.held >= self.depth:
            return None
        free_s = self._leaving_s[-1] if self._leaving_s else ready_s
        self._leaving_s.append(free_s + stall_s + self.link_s)
        self.sent += 1
        return self._leaving_s[-1]

    def empty(self) -> None:
        self._leaving_s.clear()
