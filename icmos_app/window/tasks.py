"""Runs slow work, such as an export, in the background, with its progress in the status bar."""

import logging
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from typing import Any

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QHBoxLayout, QProgressBar, QPushButton, QWidget

from icmos_app.errors import explain
from icmos_app.export.job import Export
from icmos_app.lab.procedure import Guide
from icmos_app.window.labels import plain_label

POLL_MS = 30


class TaskBar(QWidget):
    """One task at a time."""

    advice = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.job: Export | Guide | None = None  # a task sets this once it can show progress
        self.guide: Guide | None = None  # of a task that has the rig
        self._name = ""
        self._task: tuple[Future[Any], Callable[[Any], object]] | None = None
        self._cancelled = False
        self._worker = ThreadPoolExecutor(1, "icmos-task")
        self._title, self.progress, cancel = plain_label(), QProgressBar(), QPushButton("Cancel")
        self.progress.setFixedWidth(140)
        cancel.clicked.connect(self.cancel)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        for widget in (self._title, self.progress, cancel):
            row.addWidget(widget)
        self._timer = QTimer(self, interval=POLL_MS)
        self._timer.timeout.connect(self._poll)
        self.hide()

    def start(
        self,
        title: str,
        work: Callable[[], Any],
        then: Callable[[Any], object],
        guide: Guide | None = None,
    ) -> bool:
        """`work` runs on another thread, and `then` gets its result on this one, if it starts."""
        if self._task:
            self.advice.emit(f"{self._name} is still going on; wait for it, or cancel it.")
            return False
        self.job, self.guide, self._name, self._cancelled = None, guide, title, False
        self._task = self._worker.submit(work), then
        self._title.setText(title)
        self.progress.setRange(0, 0)
        self._timer.start()
        self.show()
        return True

    def cancel(self) -> None:
        self._cancelled = True

    def finish(self) -> None:
        """Cancel any task, and wait until it has cleaned up."""
        self.cancel()
        while self._task:
            wait([self._task[0]], timeout=POLL_MS / 1e3)
            self._poll()

    def _poll(self) -> None:
        assert self._task
        future, then = self._task
        if job := self.job or self.guide:
            self._title.setText(self.guide.title if self.guide else self._name)
            self.progress.setRange(0, job.total)
            self.progress.setValue(job.done)
            if self._cancelled:
                job.cancel.set()
        if not future.done():
            return
        self._task = self.guide = None
        self._timer.stop()
        self.hide()
        error = future.exception()
        if isinstance(error, CancelledError) or (self._cancelled and not job):
            self.advice.emit(f"{self._name} was cancelled.")
        elif error:
            logging.getLogger(__name__).warning("%s failed.", self._name, exc_info=error)
            self.advice.emit(explain(error))
        else:
            then(future.result())
