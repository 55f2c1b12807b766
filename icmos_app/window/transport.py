"""The strip under a recording's picture, which plays it."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QSlider, QVBoxLayout, QWidget

from icmos_app.replay import Player
from icmos_app.window.controls import button
from icmos_app.window.labels import plain_label


class Transport(QWidget):
    def __init__(self, player: Player) -> None:
        super().__init__()
        self._player, reel = player, player.reel
        self._play = button(
            "Pause",
            lambda: player.pause() if player.playing else player.play(),
            "Play or pause",
            "Space",
        )
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setMaximum(reel.count - 3)
        self.slider.setPageStep(max(3, reel.count // 20))
        self.slider.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.slider.valueChanged.connect(player.seek)
        self.clock = plain_label()
        self.markers = QComboBox(placeholderText="Go to a marker" if reel.markers else "No markers")
        self.markers.addItems(
            [f"{_clock(reel.seconds_at(m.position))}  {m.text[:60]}" for m in reel.markers]
        )
        self.markers.setEnabled(bool(reel.markers))
        self.markers.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.markers.setMinimumWidth(160)
        self.markers.activated.connect(self._go_to_marker)

        row = QHBoxLayout()
        row.addWidget(self._play)
        for text, key, cycles in (("Back", "Left", -1), ("Forward", "Right", 1)):
            step = button(text, partial(player.step, cycles), "One frame back or forward", key)
            step.setAutoRepeat(True)
            row.addWidget(step)
        row.addWidget(self.clock, 1)
        row.addWidget(self.markers)
        column = QVBoxLayout(self)
        column.addWidget(self.slider)
        column.addLayout(row)

    def refresh(self) -> None:
        player = self._player
        self._play.setText("Pause" if player.playing else "Play")
        if not self.slider.isSliderDown():
            self.slider.blockSignals(True)
            self.slider.setValue(player.position)
            self.slider.blockSignals(False)
        now, state = (
            _clock(player.reel.seconds_at(player.position)),
            "" if player.settled else "    warming up",
        )
        place = player.position
        number = f"picture {place // 3 + 1}" if player.reel.is_grey else f"field {place + 1}"
        self.clock.setText(f" {now} of {_clock(player.duration_s)}    {number}{state}")

    def _go_to_marker(self, index: int) -> None:
        self._player.pause()
        self._player.seek(self._player.reel.markers[index].position)
        self.markers.setCurrentIndex(-1)


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(max(seconds, 0), 2), 60)
    return f"{minutes:.0f}:{rest:05.2f}"
