"""Denoises cycles in chains, one for each field that a cycle can begin at.

Any three neighbouring fields hold all three colours, so three chains give a frame at every field.
They share nothing, and so run side by side. A camera with no filter has a cycle for each picture,
and the chains take those in turn.
"""

import math
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple

import cv2
import numpy as np

from icmos_app.pipeline.assemble import Assembler, Cycle
from icmos_app.pipeline.brightness import brightening
from icmos_app.pipeline.frame import Frame, FrameRate
from icmos_app.pipeline.governor import Governor
from icmos_drivers.field import RGB, Field
from icmos_models.denoiser import Denoiser
from icmos_models.followers import Timed
from icmos_models.layout import Plane
from icmos_models.runtime import cpu_threads

LONGEST_BRIDGED_GAP = 8  # cycles; after a longer one the last frame is of no use
WARM_AGE = 12  # cycles; a chain that joins late is noisier than the others until then


class _Job(NamedTuple):
    cycle: Cycle
    chain: int
    elapsed: int  # cycles since its chain's last one; 0 after a break


@dataclass(slots=True)
class _Chain:
    assembler: Assembler
    worker: ThreadPoolExecutor
    denoiser: Future[Denoiser | None] | None = None
    running: Future[Frame] | None = None
    last: Field | None = None
    age: int = 0
    work_s: float = 0.0


class Chains:
    """`assemble`, `start` and `collect` are stages of one pipeline, in that order."""

    def __init__(self, denoiser: Denoiser | None, look_ahead: bool, rate: FrameRate) -> None:
        self._denoiser, self._rate, self._governor = denoiser, rate, Governor()
        count = 1 if rate is FrameRate.EVERY_CYCLE else 3
        # A model that looks ahead uses every core by itself, and much memory.
        self._side_by_side = count > 1 and not (denoiser and denoiser.look_ahead)
        self._held = count * denoiser.look_ahead if denoiser and look_ahead else 0
        self._chains = [
            _Chain(Assembler(), ThreadPoolExecutor(1, "icmos-chain")) for _ in range(count)
        ]
        self._waiting = deque[_Job]()
        self._gain: float | None = None
        self._age, self._epoch = 0, -1  # of the first chain's last frame

    @property
    def discarded(self) -> int:
        return self._chains[0].assembler.discarded

    def close(self) -> None:
        """Wait for the frames in hand, since the next pipeline may get the same denoiser."""
        for chain in self._chains:
            chain.worker.shutdown(cancel_futures=True)

    def assemble(self, field: Field) -> tuple[Cycle, int] | None:
        """The cycle that this field ends, and its chain."""
        if self._rate is FrameRate.GREY:
            turn = field.counter // 3 % 3
            cycle = self._chains[turn].assembler.add(field) if self._is_wanted(turn) else None
            return (cycle, turn) if cycle else None
        ended = None
        for phase, chain in enumerate(self._chains):
            if self._is_wanted(phase) and (cycle := chain.assembler.add(field.in_phase(phase))):
                ended = cycle, phase
        return ended

    def start(self, ended: tuple[Cycle, int]) -> Future[Frame] | None:
        cycle, index = ended
        chain, elapsed = self._chains[index], 0
        last, chain.last = chain.last, cycle.last
        if last is not None and last.epoch == cycle.last.epoch:
            elapsed = round((cycle.last.counter - last.counter) / (9 if last.grey else 3))
            if self._rate is FrameRate.SUSTAINABLE and index == 0 and elapsed > 0:
                period_s = (cycle.last.arrived_s - last.arrived_s) / elapsed
                busy = self._chains[: self._governor.frames_a_cycle]
                self._governor.note(max(other.work_s for other in busy), period_s)
        self._waiting.append(_Job(cycle, index, elapsed * (0 < elapsed <= LONGEST_BRIDGED_GAP)))
        return self._start_oldest() if len(self._waiting) > self._held else None

    def leftovers(self) -> Iterator[Future[Frame]]:
        while self._waiting:
            yield self._start_oldest()

    def collect(self, running: Future[Frame]) -> Frame | None:
        """In time order, so that all the chains' frames get one brightness."""
        frame = running.result()
        last = frame.raw.last
        if last.epoch != self._epoch or frame.phase == frame.age == 0:
            self._gain, self._age, self._epoch = None, 0, last.epoch
        if frame.phase == 0:
            self._age = frame.age
        elif self._rate is FrameRate.SUSTAINABLE and frame.age < min(WARM_AGE, self._age - 1):
            return None
        if frame.phase == 0 or self._gain is None:
            smooth = frame.denoised
            if self._denoiser is None:  # noise would pass for highlights, and darken the picture
                smooth = np.stack([_shrunk(plane) for plane in smooth])
            self._gain = brightening(smooth, frame.colour, self._gain)
        return replace(frame, brightening=self._gain, age=self._age)

    def _is_wanted(self, phase: int) -> bool:
        sustainable = self._rate is FrameRate.SUSTAINABLE
        if sustainable and phase >= self._governor.frames_a_cycle:
            return False
        chain = self._chains[phase]
        if chain.denoiser is None:
            chain.denoiser = chain.worker.submit(self._denoiser_for, phase)
        return chain.denoiser.done() or not (sustainable and phase)

    def _denoiser_for(self, phase: int) -> Denoiser | None:
        """Overlapping whole frames wastes less than sharing each one between the cores."""
        shares_cores = self._side_by_side and (phase or self._rate is not FrameRate.SUSTAINABLE)
        if self._denoiser is None or not (phase or shares_cores):
            return self._denoiser
        return self._denoiser.twin(math.ceil(cpu_threads() / 3) if shares_cores else None)

    def _start_oldest(self) -> Future[Frame]:
        job = self._waiting.popleft()
        chain = self._chains[job.chain]
        own = (coming for coming in self._waiting if coming.chain == job.chain)
        later = list(takewhile(lambda coming: coming.elapsed, own))
        if chain.running:
            chain.running.result()
        chain.running = chain.worker.submit(_denoise, chain, job, later)
        alone = self._rate is FrameRate.SUSTAINABLE and self._governor.frames_a_cycle == 1
        if alone or not self._side_by_side:  # so that the next cycle taken is the newest
            chain.running.result()
        return chain.running


def _denoise(chain: _Chain, job: _Job, later: list[_Job]) -> Frame:
    assert chain.denoiser
    denoiser, started_s, (cycle, index, elapsed) = chain.denoiser.result(), time.perf_counter(), job
    chain.age, denoised = chain.age + 1 if elapsed else 0, cycle.fields
    if denoiser:
        if not elapsed:
            denoiser.reset()
        coming = [Timed(_in_time_order(other.cycle), other.elapsed) for other in later]
        denoised = denoiser(_in_time_order(cycle), elapsed or 1, coming)
        if cycle.last.order != RGB:
            denoised = denoised[np.argsort(cycle.last.order)]
    chain.work_s = time.perf_counter() - started_s
    return Frame(cycle, denoised, 1.0, chain.age, 0 if cycle.last.grey else index)


def _in_time_order(cycle: Cycle) -> Plane:
    """The network needs the fields in time order, and was trained on shuffled colours."""
    order = cycle.last.order
    planes = cycle.fields if cycle.evened is None else cycle.evened
    return planes if order == RGB else planes[list(order)]


def _shrunk(plane: Plane) -> Plane:
    size = [max(1, side // 16) for side in plane.shape[::-1]]
    return np.asarray(cv2.resize(plane, size, interpolation=cv2.INTER_AREA), np.float32)
