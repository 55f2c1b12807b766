"""The ways in which a family of models follows a stream of cycles."""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple, Protocol

import cv2
import numpy as np
import onnxruntime as ort

from icmos_models import layout
from icmos_models.anchor import Anchor
from icmos_models.errors import ModelError
from icmos_models.fused.rows import halved
from icmos_models.layout import Plane
from icmos_models.octave import FinestOctave
from icmos_models.priors import PriorEstimator, Priors

TILE, TILE_MARGIN = 384, 64  # pixels; the paper's network needs about 6 kB for each
MOST_POLISHED_PIXELS = 9_000_000  # each needs about 1.3 kB


class Timed(NamedTuple):
    """A cycle, and its place in time."""

    fields: Plane  # (3, height, width), linear
    elapsed: int = 1  # cycles since the one before it; more than 1 if some were skipped


class Engine(Protocol):
    """Runs one recurrent step at a time, and keeps the state between steps."""

    device: str

    def reset(self, height: int, width: int) -> None:
        """Start again from a blank state, at a size that is a multiple of `SIZE_MULTIPLE`."""

    def step(self, fields: Plane, priors: Priors, may_bin: bool = False) -> Plane:
        """Return the frame for (3, height, width) fields; later steps leave it unchanged.

        With `may_bin`, their finest octave is empty, and the engine may leave it out.
        """

    def state(self) -> tuple[Plane, Plane]:
        """The history and the memory, valid until the next step."""


class Follower(Protocol):
    device: str
    look_ahead: int  # later cycles that it can make use of

    def reset(self, height: int, width: int) -> None: ...

    def follow(self, cycle: Timed, later: Sequence[Timed]) -> Plane: ...


class Forward:
    """One pass through time, which never waits for later cycles."""

    look_ahead = 0

    def __init__(self, engine: Engine, fine_flow: bool = False, may_bin: bool = True) -> None:
        self.engine, self.device, self.gain = engine, engine.device, 1.0
        self._fine_flow, self._may_bin = fine_flow, may_bin

    def reset(self, height: int, width: int) -> None:
        self._priors, self._octave = PriorEstimator(self._fine_flow), FinestOctave()
        self.engine.reset(height, width)

    def follow(self, cycle: Timed, later: Sequence[Timed] = ()) -> Plane:
        priors = self._priors.estimate(halved(cycle.fields), cycle.elapsed)
        if priors.is_cut:
            self.reset(*cycle.fields.shape[1:])
            priors = self._priors.estimate(priors.binned)
        self.gain = priors.gain
        may_bin = self._may_bin and self._octave.is_empty(cycle.fields, priors.binned, priors.gain)
        return self.engine.step(cycle.fields, priors, may_bin)


class _Views:
    """A pass made upright with fine flows and upside down with coarser ones, which err apart."""

    def __init__(self, new_engine: Callable[[], Engine]) -> None:
        self.upright, self._turned = (
            Forward(new_engine(), fine_flow, may_bin=False) for fine_flow in (True, False)
        )

    def reset(self, height: int, width: int) -> None:
        self.upright.reset(height, width)
        self._turned.reset(height, width)

    def follow(self, cycle: Timed) -> Plane:
        """Return `layout.PASS_CHANNELS` planes."""
        frame = self.upright.follow(cycle)
        other = self._turned.follow(Timed(cycle.fields[:, ::-1, ::-1].copy(), cycle.elapsed))
        history, memory = self.upright.engine.state()
        out = np.empty((layout.PASS_CHANNELS, *frame.shape[1:]), np.float32)
        np.add(frame, other[:, ::-1, ::-1], out=out[:3])
        np.add(history, self._turned.engine.state()[0][:, ::-1, ::-1], out=out[3:6])
        out[:6] *= 0.5
        cv2.resize(memory[0], frame.shape[:0:-1], out[6])
        return out


class BothWays:
    """Passes forward from the start and backward from a few cycles ahead."""

    def __init__(self, new_engine: Callable[[], Engine]) -> None:
        self._forward, self._backward = _Views(new_engine), _Views(new_engine)
        self.leader = self._forward.upright
        self._ready = deque[Plane]()

    def reset(self, height: int, width: int) -> None:
        self._forward.reset(height, width)
        self._ready.clear()

    def passes(self, cycle: Timed, later: Sequence[Timed]) -> tuple[Plane, Plane]:
        if not self._ready:
            self._run_backward([cycle, *later])
        return self._forward.follow(cycle), self._ready.popleft()

    def _run_backward(self, cycles: list[Timed]) -> None:
        """One run serves several frames: all but those it reaches before it has warmed up."""
        kept = len(cycles) if len(cycles) <= layout.LOOK_AHEAD else len(cycles) // 2
        self._backward.reset(*cycles[0].fields.shape[1:])
        elapsed = 1
        for index in reversed(range(len(cycles))):
            # Backward in time, blue comes first and red last.
            planes = self._backward.follow(Timed(cycles[index].fields[::-1].copy(), elapsed))
            elapsed = cycles[index].elapsed
            if index < kept:
                self._ready.appendleft(planes[[2, 1, 0, 5, 4, 3, 6]])


class Polished:
    look_ahead = layout.LOOK_AHEAD

    def __init__(self, new_engine: Callable[[], Engine], polisher: ort.InferenceSession) -> None:
        self._both, self._polisher = BothWays(new_engine), polisher
        self.device = self._both.leader.device

    def reset(self, height: int, width: int) -> None:
        if height * width > MOST_POLISHED_PIXELS:
            raise ModelError(
                f"A quality model takes up to {MOST_POLISHED_PIXELS // 10**6} million pixels; "
                "use live."
            )
        self._both.reset(height, width)

    def follow(self, cycle: Timed, later: Sequence[Timed]) -> Plane:
        forward, backward = self._both.passes(cycle, later)
        feed = {"fields": cycle.fields[None], "forward": forward[None], "backward": backward[None]}
        feed["gain"] = np.array([self._both.leader.gain], np.float32)
        return np.asarray(self._polisher.run(None, feed)[0][0], np.float32)


class Anchored:
    """Another follower, held to the mean of the fields where they are still."""

    def __init__(self, follower: Follower) -> None:
        self._follower, self.device, self.look_ahead = (
            follower,
            follower.device,
            follower.look_ahead,
        )

    def reset(self, height: int, width: int) -> None:
        self._follower.reset(height, width)
        self._anchor = Anchor(height, width)

    def follow(self, cycle: Timed, later: Sequence[Timed]) -> Plane:
        frame = self._follower.follow(cycle, later)
        self._anchor.restore(cycle.fields, frame)
        return frame


class Tiled:
    """Each cycle alone, in overlapping tiles."""

    look_ahead = 0

    def __init__(self, network: ort.InferenceSession, device: str) -> None:
        self._network, self.device = network, device

    def reset(self, height: int, width: int) -> None:
        self._corners = list(product(range(0, height, TILE), range(0, width, TILE)))

    def follow(self, cycle: Timed, later: Sequence[Timed]) -> Plane:
        frame = np.empty_like(cycle.fields)
        for top, left in self._corners:
            above, before = min(top, TILE_MARGIN), min(left, TILE_MARGIN)
            reach = TILE + TILE_MARGIN
            tile = cycle.fields[None, :, top - above : top + reach, left - before : left + reach]
            result = self._network.run(None, {"fields": tile})[0][0, :, above:, before:]
            frame[:, top : top + TILE, left : left + TILE] = result[:, :TILE, :TILE]
        return frame
