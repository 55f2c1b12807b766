"""Enhances the frame on show in the background, with a preview, while the video goes on."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPixmap
from PySide6.QtWidgets import QDialog, QLabel, QVBoxLayout

from icmos_app.lab.procedure import Guide
from icmos_app.models import open_denoiser
from icmos_app.pipeline.display import Display, View
from icmos_app.pipeline.pixels import packed, unpacked
from icmos_app.window.snapshot import Snapshot

if TYPE_CHECKING:
    from icmos_app.window.main import LiveWindow

PREVIEW_SHARE = 0.55  # of the window's size
STEPS = 100


class Preview(QDialog):
    arrived = Signal(QImage)  # from any thread

    def __init__(self, window: "LiveWindow") -> None:
        super().__init__(window, Qt.WindowType.Tool)
        self.setAttribute(Qt.WidgetAttribute.WA_ShowWithoutActivating)
        self._window, self.picture = window, QLabel()
        self._column = QVBoxLayout(self)
        self._column.setSizeConstraint(QVBoxLayout.SizeConstraint.SetFixedSize)
        self._column.addWidget(self.picture)
        self.arrived.connect(self._take)

    def _take(self, image: QImage) -> None:
        fit, smooth = Qt.AspectRatioMode.KeepAspectRatio, Qt.TransformationMode.SmoothTransformation
        shown = QPixmap(image.scaled(self._window.size() * PREVIEW_SHARE, fit, smooth))
        with QPainter(shown) as painter:
            painter.fillRect(shown.rect(), QColor(0, 0, 0, self._window.theme.veil))
        self.picture.setPixmap(shown)


def enhance_frame(window: "LiveWindow", preview: Preview) -> None:
    with window.notices.catching():
        snapshot, model, job = Snapshot.of(window), str(window.denoiser.path), Guide(total=STEPS)
        view = View.RAW if snapshot.picture.view is View.RAW else View.DENOISED
        plain = Display(replace(snapshot.picture.look, view=view, detail=False))
        snapshot = replace(snapshot, picture=plain.show(snapshot.picture.measured))

        def show(rgb: NDArray[np.generic]) -> None:
            bgra = snapshot.stamped(packed(np.asarray(rgb, np.uint8)))
            preview.arrived.emit(
                QImage(bgra.data, bgra.shape[1], len(bgra), QImage.Format.Format_RGB32).copy()
            )

        def work() -> Path:
            from icmos_models.still.enhancer import enhance

            window.tasks.job = job
            show(before := unpacked(snapshot.picture.pixels))
            after = enhance(
                before,
                denoiser=open_denoiser(model),  # its own, since the video goes on
                progress=lambda share: setattr(job, "done", round(STEPS * share)),
                preview=show,
                cancel=job.cancel,
            )
            show(after)
            return snapshot.save(
                "enhanced", packed(np.asarray(after, np.uint8)), enhanced="default"
            )

        def finish(path: Path) -> None:
            preview.setWindowTitle(f"Enhanced still: {path.name}")
            window.notices.advise(f"Saved {path}.")

        if window.tasks.start("Enhancing", work, finish):
            preview.setWindowTitle("Enhancing: a still preview, not finished")
            preview.picture.clear()
            preview.show()
