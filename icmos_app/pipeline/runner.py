"""Runs a source and a chain of stages on threads, and accounts for time, drops and failures."""

import logging
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass
from statistics import fmean
from threading import Event, Lock, Thread
from typing import Any, Self

from icmos_app.pipeline.channel import Channel

TIMED_ITEMS = 30  # a stage's time is the mean over this many


@dataclass(frozen=True, slots=True)
class Stage:
    name: str
    work: Callable[[Any], Any]  # returns the next stage's item, or None if it has none yet
    capacity: int = 1  # items that may wait for it
    discarded: Callable[[], int] = int  # items that the work itself could not use
    leftovers: Callable[[], Iterable[Any]] = tuple  # results still held when the source ends


@dataclass(frozen=True, slots=True)
class StageReport:
    name: str
    done: int
    dropped: int
    milliseconds: float


@dataclass(frozen=True, slots=True)
class Failure:
    stage: str
    error: Exception


class Pipeline:
    """A `live` one drops what a slow stage cannot take; any other holds the source back."""

    def __init__(
        self,
        source: Callable[[Event], Generator[Any, None, None]],
        stages: Sequence[Stage],
        live: bool,
        release: Callable[[], object] = tuple,
    ) -> None:
        """`source` yields items until its event is set, on the thread of the first stage.

        `release` is called on closing, once every stage has stopped.
        """
        self._release = release
        self.failure: Failure | None = None
        self.output: Channel[Any] = Channel(1, lossy=True)  # the last stage's newest result
        self._stop, self._lock = Event(), Lock()
        self._stages, self._live = stages, live
        self._inboxes: list[Channel[Any]] = [Channel(stage.capacity, live) for stage in stages[1:]]
        self._done = [0] * len(self._stages)
        self._seconds = [deque[float](maxlen=TIMED_ITEMS) for _ in self._stages]
        self._source = source(self._stop)
        self._threads = [
            Thread(target=self._run, args=(index, items), name=f"icmos-{self._stages[index].name}")
            for index, items in enumerate([self._source, *self._inboxes])
        ]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._halt()
        self.output.close()
        for thread in self._threads:
            thread.join()
        self._release()

    @property
    def finished(self) -> bool:
        return not any(thread.is_alive() for thread in self._threads)

    @property
    def source_ended(self) -> bool:
        return not self._threads[0].is_alive()

    def run(self) -> None:
        """Work through the whole source, and raise the error of any stage that fails."""
        with self:
            self.wait_for(lambda: self.finished)

    def results(self) -> Iterator[Any]:
        """The same, but yield the last stage's results: all of them, unless it is live."""
        self.output = Channel(1, lossy=self._live)
        with self:
            yield from self.output
        self.wait_for(lambda: True)

    def wait_for(self, condition: Callable[[], bool]) -> None:
        while not (condition() or self.failure):
            time.sleep(0.005)  # a Ctrl-C inside Thread.join would leave the thread unjoinable
        if self.failure:
            raise self.failure.error

    def report(self) -> list[StageReport]:
        """The first stage's time includes its wait for the source."""
        overflowed = [0, *(inbox.dropped for inbox in self._inboxes)]
        with self._lock:
            rows = zip(self._stages, self._done, overflowed, self._seconds, strict=True)
            return [
                StageReport(
                    stage.name, done, dropped + stage.discarded(), 1e3 * fmean(seconds or [0])
                )
                for stage, done, dropped, seconds in rows
            ]

    def _run(self, index: int, items: Iterable[Any]) -> None:
        stage, outbox = self._stages[index], [*self._inboxes, self.output][index]
        try:
            with closing(self._source) if index == 0 else nullcontext():
                started = time.perf_counter()
                for item in items:
                    if self._stop.is_set():
                        break
                    if index > 0:
                        started = time.perf_counter()
                    result = stage.work(item)
                    with self._lock:
                        self._done[index] += 1
                        self._seconds[index].append(time.perf_counter() - started)
                    if result is not None:
                        outbox.put(result)
                    started = time.perf_counter()
            for result in () if self._stop.is_set() else stage.leftovers():
                outbox.put(result)
        except Exception as error:
            logging.getLogger(__name__).warning("The %s stage failed.", stage.name, exc_info=True)
            self.failure = self.failure or Failure(stage.name, error)
            # A live source runs on after a later stage fails, since it may be being recorded.
            self._halt(source_too=index == 0 or not self._live)
        finally:
            outbox.close()

    def _halt(self, source_too: bool = True) -> None:
        if source_too:
            self._stop.set()
        for inbox in self._inboxes:
            inbox.close(discard=True)
