"""One figure of one region against time. Import it late: pyqtgraph is slow to load."""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np
import PySide6.QtWidgets  # noqa: F401  (pyqtgraph takes the Qt binding that is already loaded)
from pyqtgraph import PlotWidget, mkPen

from icmos_app.window.live_meter import Sample
from icmos_app.window.theme import Theme

SPAN_S = 60


class StripChart(PlotWidget):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(enableMenu=False)
        self.raw, self.denoised = self.plot(connect="finite"), self.plot(connect="finite")
        self._theme: Theme | None = None
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.setXRange(-SPAN_S, 0, padding=0.04)
        self.getAxis("bottom").setTicks(
            [[(-s, f"{s} s ago" if s else "now") for s in (45, 30, 15, 0)]]
        )
        self.getAxis("left").setWidth(48)
        self.getAxis("left").setStyle(maxTickLevel=0)
        self.setMinimumHeight(90)

    def wear(self, theme: Theme) -> None:
        if theme is not self._theme:
            self._theme = theme
            self.setBackground(theme.base)
            self.raw.setPen(mkPen(theme.quiet))
            self.denoised.setPen(mkPen(theme.region))
            for side in ("left", "bottom"):
                self.getAxis(side).setPen(theme.quiet)
                self.getAxis(side).setTextPen(theme.text)

    def show_log(self, log: Sequence[Sample], name: str, figure: str) -> None:
        recent = takewhile(lambda sample: log[-1].taken_s - sample.taken_s < SPAN_S, reversed(log))
        points = [
            (s.taken_s - log[-1].taken_s, getattr(r.raw, figure), getattr(r.denoised, figure))
            for s in recent
            for r in s.results
            if r.area.name == name
        ]
        seconds, raw, denoised = np.array(points, float).reshape(-1, 3).T
        self.raw.setData(seconds, raw)
        self.denoised.setData(seconds, denoised)
        self.setYRange(0, 1.1 * np.nanmax([1e-3, *raw, *denoised]), padding=0)
