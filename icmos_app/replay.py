"""Plays a reel into the pipeline: in true time, or a frame at a time."""

import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from queue import Empty, SimpleQueue
from threading import Event

from icmos_app.files.reel import Reel
from icmos_app.pipeline.frame import Frame
from icmos_drivers.field import Field

WARM_UP_CYCLES = 40
LONGEST_WAIT_S = 1.0  # a long gap in a recording is not sat through
MOST_SKIPPED = 3  # cycles in a row; past that, playback slows instead
SCRUB_REST_S = 0.15  # with no new seek for this long, the warm-up starts
POLL_S = 0.02
EPOCHS_PER_RUN = 2**40


def warm_up_cycles(reel: Reel, start: int) -> list[int]:
    """The cycles that give the denoiser nearly the memory that it would have had at `start`."""
    return sorted(islice(reel.cycles(start - 3, backwards=True), WARM_UP_CYCLES))


@dataclass(frozen=True, slots=True)
class _Move:
    position: int | None = None  # None for the frame on show
    cycles: int = 0  # on from there
    preview: bool = True


class Player:
    """`fields` and `gate` run in the pipeline. The rest is for the window, and never waits."""

    def __init__(self, reel: Reel) -> None:
        self.reel = reel
        self.duration_s = reel.seconds_at(reel.count - 1)
        self.playing = True
        self.position = reel.cycle_near(0) or 0  # where the cycle on show begins
        self.settled = True  # false while a seek's picture is still only a preview
        self._moves = SimpleQueue[_Move]()
        self._cursor = self.position  # the last cycle sent
        self._run, self._first_shown, self._is_preview, self._shown_run = 0, 0, False, 0

    def play(self) -> None:
        self.playing = True

    def pause(self) -> None:
        """Playback may have skipped cycles, so the frame is made again, as an export makes it."""
        if self.playing:
            self.playing = False
            self._ask(_Move(preview=False))

    def seek(self, position: int) -> None:
        self._ask(_Move(position))

    def step(self, cycles: int) -> None:
        self.pause()
        self._ask(_Move(cycles=cycles))

    def _ask(self, move: _Move) -> None:
        self.settled = False
        self._moves.put(move)

    def gate(self, frame: Frame) -> Frame | None:
        """Hold back the frames of a warm-up, and those from before a seek."""
        last = frame.raw.last
        run, start = last.epoch // EPOCHS_PER_RUN, (last.position or 0) - 2
        if run != self._run or start < self._first_shown:
            return None
        if frame.phase:  # pausing and stepping go by whole cycles
            return frame if self.playing else None
        self._shown_run, self.position = run, start
        self.settled = (
            not self._is_preview and self._moves.empty() and (self.playing or start == self._cursor)
        )
        return frame

    def fields(self, stop: Event) -> Generator[Field, None, None]:
        yield from self._go_to(self.position, stop)
        while not stop.is_set():
            if move := self._next_move(0 if self.playing else POLL_S):
                target = self._resolve(move)
                if move.cycles == 1 and not self._is_preview and target != self._cursor:
                    yield from self._send(target)  # the denoiser is already warm
                else:
                    yield from self._go_to(target, stop, move.preview)
            elif self.playing:
                if self._after(self._cursor) is None:
                    yield from self._go_to(self.reel.cycle_near(0) or 0, stop)
                yield from self._play(stop)

    def _next_move(self, timeout_s: float) -> _Move | None:
        try:
            return self._moves.get(timeout=timeout_s)
        except Empty:
            return None

    def _after(self, start: int) -> int | None:
        return next(self.reel.cycles(start + 3), None)

    def _resolve(self, move: _Move) -> int:
        start = self._cursor if move.cycles else self.position
        if move.position is not None:
            start = self.reel.cycle_near(min(max(move.position, 0), self.reel.count - 1)) or 0
        onward = self.reel.cycles(start + (3 if move.cycles > 0 else -3), backwards=move.cycles < 0)
        return [start, *islice(onward, abs(move.cycles))][-1]

    def _go_to(self, target: int, stop: Event, preview: bool = True) -> Iterator[Field]:
        """Show the frame at once, and again after a warm-up. A new move cuts this short."""
        self._start_run(target)
        earlier = warm_up_cycles(self.reel, target)
        if not self._moves.empty():
            return
        if preview and earlier:
            yield from self._send(target)
            while self._shown_run != self._run and not stop.wait(POLL_S / 4):
                pass
            if self.playing or stop.wait(SCRUB_REST_S):  # playing warms it up by itself
                return
            self._start_run(target)
        for start in earlier:
            if self.playing or not self._moves.empty():
                return
            yield from self._cycle(start)
        self._is_preview = False
        yield from self._send(target)

    def _start_run(self, target: int) -> None:
        """A new run has new epochs, which makes the denoiser forget."""
        self._run, self._is_preview, self.settled = self._run + 1, True, False
        self._first_shown = self._cursor = self.position = target

    def _play(self, stop: Event) -> Iterator[Field]:
        self._is_preview = False
        due_s, last_s, skipped = time.perf_counter(), self.reel.seconds_at(self._cursor), 0
        for start in self.reel.cycles(self._cursor + 3):
            this_s = self.reel.seconds_at(start)
            interval_s = min(max(this_s - last_s, 0), LONGEST_WAIT_S)
            due_s, last_s = due_s + interval_s, this_s
            while (
                (wait_s := due_s - time.perf_counter()) > 0
                and self._moves.empty()
                and not stop.wait(min(wait_s, POLL_S))
            ):
                pass
            if stop.is_set() or not self._moves.empty():
                return
            if -wait_s > interval_s and skipped < MOST_SKIPPED and self._after(start) is not None:
                skipped += 1
                continue
            due_s, skipped = max(due_s, time.perf_counter() - interval_s), 0
            for index, field in enumerate(self._send(start)):
                if self.reel.is_sequential:  # each field may end a frame
                    stop.wait(due_s + index * interval_s / 3 - time.perf_counter())
                yield field
        self.playing = False
        self._ask(_Move(self._cursor, preview=False))

    def _send(self, start: int) -> Iterator[Field]:
        self._cursor = start
        return self._cycle(start)

    def _cycle(self, start: int) -> Iterator[Field]:
        for field in self.reel.fields_of([start]):
            yield replace(field, epoch=self._run * EPOCHS_PER_RUN + field.epoch)
