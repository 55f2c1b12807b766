"""The boxes that shape the picture for the eye: colour planes, the histogram, levels and gamma."""

from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QGridLayout, QGroupBox, QSlider, QWidget

from icmos_app.pipeline.display import Display, Picture
from icmos_app.pipeline.pixels import PLAIN_TONE, Tone
from icmos_app.window import theme
from icmos_app.window.controls import button, choices
from icmos_app.window.labels import hint, plain_label
from icmos_drivers.field import Colour
from icmos_models.layout import GAMMA

BINS = 64
PLANE_KEYS = {None: "F5", Colour.RED: "F6", Colour.GREEN: "F7", Colour.BLUE: "F8"}


def plane_panel(display: Display) -> QGroupBox:
    panel = QGroupBox("Colour plane")
    buttons = [
        button(
            "All" if plane is None else plane.name.capitalize(),
            partial(display.change, plane=plane, pooled=False),
            "All colours, or red, green or blue alone",
            key,
        )
        for plane, key in PLANE_KEYS.items()
    ]
    pool = partial(display.change, plane=None, pooled=True)
    buttons.append(button("Grey", pool, "The light of all three colours together", "F9"))
    chosen = len(PLANE_KEYS) if display.look.pooled else list(PLANE_KEYS).index(display.look.plane)
    panel.setLayout(choices(panel, buttons, chosen))
    return panel


class Histogram(QWidget):
    """Of the picture as brightened, before the levels, whose cut-off ends it shades."""

    def __init__(self) -> None:
        super().__init__()
        self.counts, self.tone = np.zeros((3, BINS)), PLAIN_TONE
        self.inks = theme.DARK.channels
        self.setMinimumHeight(130)

    def show_picture(self, picture: Picture | None) -> None:
        self.counts = np.zeros((3, BINS))
        if picture:
            encoded = (picture.gain * picture.measured.thumbnail).clip(0, 1) ** (1 / GAMMA)
            self.counts = np.array([np.histogram(plane, BINS, (0, 1))[0] for plane in encoded])
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        width, height = self.width() - 1, self.height() - 1
        xs = np.linspace(0, width, BINS)
        ys = height * (1 - 0.95 * np.sqrt(self.counts / max(self.counts.max(), 1)))
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), self.palette().color(theme.Role.Button))
            left, right = (width * level / 255 for level in (self.tone.black, self.tone.white))
            painter.fillRect(QRectF(left, 0, right - left + 1, height + 1), self.palette().base())
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for ink, heights in zip(self.inks, ys, strict=True):
                painter.setPen(QColor(ink))
                painter.drawPolyline([QPointF(x, y) for x, y in zip(xs, heights, strict=True)])


class TonePanel(QGroupBox):
    def __init__(self, display: Display) -> None:
        super().__init__("Histogram, levels and gamma")
        self._display, self.histogram, grid = display, Histogram(), QGridLayout(self)
        self.black, self.white, self.gamma = self._sliders = [
            QSlider(Qt.Orientation.Horizontal) for _ in range(3)
        ]
        for slider, limits in zip(self._sliders, ((0, 254), (1, 255), (30, 300)), strict=True):
            slider.setRange(*limits)
        self._values = [plain_label(figure=True) for _ in self._sliders]
        self._show(display.look.tone)
        grid.addWidget(self.histogram, 0, 0, 1, 3)
        for y, name in enumerate(("Black", "White", "Gamma")):
            self._sliders[y].setFocusPolicy(Qt.FocusPolicy.TabFocus)
            self._sliders[y].valueChanged.connect(self._take_sliders)
            for x, widget in enumerate((plain_label(name), self._sliders[y], self._values[y])):
                grid.addWidget(widget, y + 1, x)
        grid.setColumnMinimumWidth(2, 34)
        grid.addWidget(button("Reset levels", lambda: self._show(PLAIN_TONE)), 4, 0, 1, 3)
        note = "These shape the view and snapshots, and never a figure, a recording or an export."
        grid.addWidget(hint(note), 5, 0, 1, 3)

    def _take_sliders(self) -> None:
        black = self.black.value()
        self._show(Tone(black, max(self.white.value(), black + 1), self.gamma.value() / 100))

    def _show(self, tone: Tone) -> None:
        self._display.change(tone=tone)
        self.histogram.tone = tone
        self.histogram.update()
        places = (tone.black, tone.white, round(100 * tone.gamma))
        texts = (str(tone.black), str(tone.white), f"{tone.gamma:.2f}")
        for slider, label, place, text in zip(
            self._sliders, self._values, places, texts, strict=True
        ):
            slider.blockSignals(True)
            slider.setValue(place)
            slider.blockSignals(False)
            label.setText(text)
