"""One recording in progress: a queue, and the thread that empties it onto the disk."""

import ctypes
import logging
import platform
import shutil
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from threading import Condition, Thread

from icmos_app.errors import InputError, explain
from icmos_app.session.format import Happening, Manifest
from icmos_app.session.writer import SessionWriter
from icmos_drivers.field import Colour, Field

QUEUE_BYTES = 256 * 2**20  # a second at the sensor's full rate
RESERVE_BYTES, RESERVE_SHARE = 256 * 2**20, 0.05  # the smaller of the two is left free
SYNC_EVERY_S = 1.0


def usable_bytes(folder: Path) -> int:
    disk = shutil.disk_usage(next(p for p in (folder, *folder.absolute().parents) if p.exists()))
    return disk.free - min(RESERVE_BYTES, int(RESERVE_SHARE * disk.total))


def _give_memory_back() -> None:
    """glibc keeps what a full queue once held, and over a night those scraps add up."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL("libc.so.6").malloc_trim(0)


class Recording:
    """`add` never waits. What the disk cannot take in time is counted, and noted in the session."""

    def __init__(
        self,
        folder: Path,
        manifest: Manifest,
        seconds: float | None = None,
        losses: Callable[[], dict[str, float]] = dict,
    ) -> None:
        if usable_bytes(folder) <= 0:
            raise InputError(f"The disk of {folder} is full.")
        self.folder, self._manifest, self._losses = folder, manifest, losses
        self.missed = 0  # fields
        self.ended: str | None = None  # why it stopped taking fields
        self.failed = False
        self.minutes_left: float | None = None
        self._writer = SessionWriter(folder, manifest)
        self._queue = deque[Field | Happening]()
        self._queued_bytes, self._capacity, self._begun = 0, QUEUE_BYTES, False
        self._changed = Condition()
        self._miss: Happening | None = None
        self._limit_s, self._started_s, self._offered_bytes = seconds, time.perf_counter(), 0
        self._thread = Thread(target=self._run, name="icmos-record")
        self._thread.start()

    @property
    def fields(self) -> int:
        return self._writer.count

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started_s

    @property
    def queue_share(self) -> float:
        return self._queued_bytes / self._capacity

    @property
    def finished(self) -> bool:
        return not self._thread.is_alive()

    def status(self) -> str:
        left = "" if self.minutes_left is None else f", {self.minutes_left:.0f} min of disk left"
        missed = f", {self.missed} MISSED" if self.missed else ""
        queue = f", queue {self.queue_share:.0%}"
        return f"{self.seconds:.0f} s, {self.fields} fields{missed}{queue}{left}"

    def summary(self) -> str:
        missed = f" The disk was too slow for {self.missed} more." if self.missed else ""
        return f"{self.ended} {self.fields} fields were written to {self.folder}.{missed}"

    def add_earlier(self, items: Iterable[Field | Happening]) -> None:
        """The pre-trigger buffer is already in memory, so the queue grows to take it."""
        with self._changed:
            for item in items:
                size = item.pixels.nbytes if isinstance(item, Field) else 0
                self._capacity += size
                self.add(item)
            self._offered_bytes = 0  # they say nothing of the rate

    def add(self, item: Field | Happening) -> None:
        with self._changed:
            self._check_time()
            if self.ended:
                return
            if isinstance(item, Field):
                # Starting on red lets other programs take the pages in threes.
                self._begun |= item.colour == Colour.RED
                if not self._begun:
                    return
                self._offered_bytes += item.pixels.nbytes
                if self._queued_bytes + item.pixels.nbytes > self._capacity:
                    self._note_miss(item)
                    return
                self._queued_bytes += item.pixels.nbytes
                self._queue_miss()
            self._queue.append(item)
            self._changed.notify()

    def stop(self, why: str = "Stopped.") -> None:
        """Take no more fields. Those already queued are still written."""
        with self._changed:
            self._queue_miss()
            self.ended = self.ended or why
            self._changed.notify()

    def wait(self) -> None:
        self._thread.join()

    def _check_time(self) -> None:
        if self._limit_s is not None and self.seconds > self._limit_s:
            self.stop("The time limit was reached.")

    def _note_miss(self, field: Field) -> None:
        self.missed += 1
        first = self._miss or Happening.model_validate(
            {"event": "missed", "time_ns": field.time_ns, "first_counter": field.counter}
        )
        self._miss = first.model_copy(update={"last_counter": field.counter})

    def _queue_miss(self) -> None:
        if self._miss:
            self._queue.append(self._miss)
            self._miss = None

    def _run(self) -> None:
        try:
            try:
                self._drain()
            finally:
                self._writer.close()
        except Exception as error:
            with self._changed:
                self.ended, self.failed = (
                    f"Recording failed: {explain(error.__context__ or error)}",
                    True,
                )
                self._queue.clear()
        with suppress(OSError):  # the session opens without these, and the disk may be gone
            losses = {**self._losses(), "missed_by_disk": self.missed}
            self._writer.save_manifest(
                self._manifest.model_copy(update={"ended": self.ended, "losses": losses})
            )
        logging.getLogger(__name__).info("%s", self.summary())
        self._writer.remove_if_empty()
        _give_memory_back()

    def _drain(self) -> None:
        synced_s = 0.0
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self.ended, timeout=0.1)
                self._check_time()  # here too, since a lost camera brings no fields
                item = self._queue.popleft() if self._queue else None
                if item is None and self.ended:
                    return
            if isinstance(item, Happening):
                self._writer.note(item)
            elif item is not None:
                self._write(item)
            if self.seconds - synced_s > SYNC_EVERY_S:
                synced_s = self.seconds
                self._writer.sync()

    def _write(self, field: Field) -> None:
        usable = usable_bytes(self.folder)
        if self._offered_bytes and self.seconds > 1:
            self.minutes_left = max(0, usable) / (self._offered_bytes / self.seconds) / 60
        if usable < self._queued_bytes + field.pixels.nbytes and not self.ended:
            self.stop("The disk is nearly full.")
            self.failed = True
        self._writer.write(field)
        with self._changed:
            self._queued_bytes -= field.pixels.nbytes
