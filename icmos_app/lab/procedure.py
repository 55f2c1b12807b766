"""What a measurement and a calibration share: a person to ask, and fields from a running rig."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from dataclasses import field as default
from threading import Event

from icmos_app.errors import InputError
from icmos_app.lab.bench import Bench
from icmos_app.lab.exposure import OverLight
from icmos_app.lab.setup import Mode
from icmos_app.pipeline.assemble import Gatherer
from icmos_app.pipeline.channel import Channel
from icmos_app.pipeline.runner import Pipeline
from icmos_drivers.errors import RigError
from icmos_drivers.field import Field

PATIENCE_S, POLL_S = 20.0, 0.005
WAITING_FIELDS = 12


@dataclass(slots=True)
class Guide:
    """A job's line to whoever started it. Any thread may read it, and set `cancel`."""

    title: str = ""
    request: str = ""  # what the job is waiting for a person to do
    done: int = 0
    total: int = 0
    cancel: Event = default(default_factory=Event)

    def begin(self, title: str, total: int = 0) -> None:
        self.check()
        self.title, self.done, self.total = title, 0, total

    def ask(self, request: str) -> None:
        """Return once somebody has called `answer`."""
        self.request = request
        while self.request and not self.cancel.wait(POLL_S):
            pass
        self.answer()
        self.check()

    def answer(self) -> None:
        self.request = ""

    def check(self) -> None:
        if self.cancel.is_set():
            raise CancelledError


class Feed:
    """Sees every field of a rig, watches for too much light, and hands fields to one listener."""

    def __init__(self, also: Callable[[Field], None] | None = None) -> None:
        self.over_light, self._also = OverLight(), also
        self.listener: Channel[Field] | None = None
        self.stream: Pipeline | None = None  # whose failure ends any wait

    def offer(self, field: Field) -> None:
        if self._also:
            self._also(field)
        self.over_light.note(field)
        if listener := self.listener:
            listener.put(field)


class Procedure:
    """Has the rig to itself, and leaves it in the mode and at the settings that it found."""

    def __init__(self, bench: Bench, feed: Feed, guide: Guide) -> None:
        self.bench, self.rig, self.guide, self._feed = bench, bench.rig, guide, feed

    @contextmanager
    def holding(self) -> Iterator[None]:
        bench, rig = self.bench, self.rig
        bench.locked, name = True, bench.mode.name if bench.mode else None
        try:
            next(self.fields())  # by then the camera's own settings are known
            found = {"exposure_s": rig.wanted.exposure_s, "gain": rig.wanted.gain}
            try:
                yield
            finally:
                bench.switch(next((mode for mode in bench.setup.modes if mode.name == name), None))
                rig.request(**found)
        finally:
            bench.locked, self._feed.listener = False, None

    def enter(self, mode: Mode) -> None:
        """Return once the light is as the mode says, and has settled."""
        self.bench.switch(mode)
        if self.bench.request:
            self.guide.ask(self.bench.request)
            self.bench.confirm_light()
        next(self.fields())
        if self.rig.lamp_fault:
            raise RigError(self.rig.lamp_fault)
        self.guide.cancel.wait(self.rig.parts.lamp.settle_s if self.rig.parts.lamp else 0)

    def fields(self) -> Iterator[Field]:
        """Those exposed from now on, once every request has been met."""
        waiting = self._feed.listener = Channel[Field](WAITING_FIELDS, lossy=True)
        from_ns, deadline_s = None, time.perf_counter() + PATIENCE_S
        while True:
            self.guide.check()
            if (stream := self._feed.stream) and stream.failure:
                raise stream.failure.error
            if self._feed.over_light.warning:
                raise InputError(self._feed.over_light.warning)
            if from_ns is None and self.rig.settings == self.rig.wanted:
                from_ns = time.time_ns()
            if (field := waiting.take()) is None:
                # A filter may take minutes to warm up, which is not a stalled stream.
                if self.rig.devices and time.perf_counter() > deadline_s:
                    raise RigError(f"No fields arrive. {self.rig.fault or self.rig.account()}")
                time.sleep(POLL_S)
                continue
            if from_ns is not None and (field.time_ns or 0) >= from_ns:
                yield field
            deadline_s = time.perf_counter() + PATIENCE_S + 3 * (field.exposure_s or 0)

    def cycles(self) -> Iterator[tuple[Field, ...]]:
        """Whole cycles, in time order."""
        gatherer = Gatherer()
        for count, field in enumerate(self.fields(), start=1):
            if self.rig.steps_by_itself and not field.verified:
                raise InputError(
                    "The colour phase is not checked. Check it in the window, and start from there."
                )
            if cycle := gatherer.add(field):
                yield cycle
            elif count > 100 and gatherer.discarded > 0.9 * count:
                raise RigError(f"Hardly any cycle arrives whole. {self.rig.account()}")
