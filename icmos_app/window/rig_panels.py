"""The boxes that control a rig, and account for its losses."""

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDoubleSpinBox, QFormLayout, QGridLayout, QGroupBox

from icmos_app.lab.colour_check import ColourCheck
from icmos_app.pipeline.display import Measured
from icmos_app.window.controls import key_button
from icmos_app.window.labels import plain_label
from icmos_drivers.devices import Control
from icmos_drivers.rig import Rig


class _ControlBox(QDoubleSpinBox):
    """Shows what the camera reports, and asks for what the user enters."""

    def __init__(self, scale: float, suffix: str, ask: Callable[[float], None]) -> None:
        super().__init__()
        self._scale = scale
        self._shown: Control | None = None
        self.setSuffix(suffix)
        self.setKeyboardTracking(False)  # or typing 25 would first set 2
        self.setEnabled(False)
        self.setSpecialValueText("not adjustable")
        self.valueChanged.connect(lambda value: ask(value / scale))
        self.editingFinished.connect(self.clearFocus)  # so that the single-key shortcuts work again

    def show_control(self, control: Control | None) -> None:
        if control is None or (self.hasFocus() and control == self._shown):
            return
        self._shown = control
        self.blockSignals(True)
        self.setEnabled(True)
        self.setSpecialValueText("")
        self.setRange(self._scale * control.lowest, self._scale * control.highest)
        self.setValue(self._scale * control.value)
        self.blockSignals(False)


class CameraPanel(QGroupBox):
    def __init__(self, rig: Rig) -> None:
        super().__init__("Camera")
        self._rig = rig
        self.exposure = _ControlBox(1e3, " ms", lambda seconds: rig.request(exposure_s=seconds))
        self.gain = _ControlBox(1, "", lambda gain: rig.request(gain=gain))
        self.exposure.setToolTip("Green's exposure. Red and blue keep their ratios to it.")
        self.gain.setToolTip("The camera's gain, in its own unit. The tube's gain is set by hand.")
        self.losses = plain_label()
        self.losses.setWordWrap(True)
        self.losses.setToolTip("Camera frames that gave no field, and breaks in the stream.")
        form = QFormLayout(self)
        form.addRow("Exposure", self.exposure)
        form.addRow("Gain", self.gain)
        form.addRow(self.losses)

    def refresh(self) -> None:
        self.exposure.show_control(self._rig.exposure_s)
        self.gain.show_control(self._rig.gain)
        self.losses.setText(self._rig.account())


class PhasePanel(QGroupBox):
    """For a filter that cannot say where it is."""

    advice = Signal(str)

    def __init__(self, rig: Rig) -> None:
        super().__init__("Colour phase")
        self._rig = rig
        self._check: ColourCheck | None = None
        grid = QGridLayout(self)
        hint = plain_label("Fill the blue box with something red, then press Check.")
        hint.setWordWrap(True)
        grid.addWidget(hint, 0, 0, 1, 2)
        grid.addWidget(key_button("Check", "C", self._start), 1, 0)
        grid.addWidget(key_button("Rotate", "P", lambda: rig.rotate_phase(1)), 1, 1)

    def watch(self, measured: Measured) -> None:
        if self._check is None:
            return
        cycle = measured.frame.raw
        red = self._check.add(cycle, measured.region)
        if red is not None and self._rig.rotate_phase(red, cycle.last.epoch):
            self._finish("The colour phase is checked.")
        elif self._check.exhausted:
            self._finish(
                "No colour stood out. Fill the box with something strongly red and well lit, "
                "and press Check again."
            )

    def _start(self) -> None:
        self._check = ColourCheck()
        self.advice.emit("Checking: keep the red object in the box.")

    def _finish(self, advice: str) -> None:
        self._check = None
        self.advice.emit(advice)
