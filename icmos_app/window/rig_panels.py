"""The boxes that control a rig, and account for its losses."""

import math
from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDoubleSpinBox, QGridLayout, QGroupBox

from icmos_app.lab.bench import Bench
from icmos_app.lab.colour_check import ColourCheck
from icmos_app.lab.exposure import AutoExposure
from icmos_app.lab.metrics import Region
from icmos_app.pipeline.assemble import Cycle
from icmos_app.window.controls import button, check_box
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
    def __init__(self, bench: Bench) -> None:
        super().__init__("Camera")
        self._bench, self._rig = bench, bench.rig
        self._automatic: AutoExposure | None = None
        self.exposure = _ControlBox(1e3, " ms", self._set_by_hand)
        self.gain = _ControlBox(1, "", lambda gain: bench.rig.request(gain=gain))
        self.exposure.setToolTip("Green's exposure. Red and blue keep their ratios to it.")
        self.gain.setToolTip("The camera's gain, in its own unit. The tube's gain is set by hand.")
        self.automatic = check_box("Automatic", False, self._automate, "Automatic exposure", "A")
        self.losses = plain_label(wrap=True)  # shown in the Status tab
        self.losses.setToolTip("Camera frames that gave no field, and breaks in the stream.")
        grid = QGridLayout(self)
        for y, (name, box) in enumerate((("Exposure", self.exposure), ("Gain", self.gain))):
            grid.addWidget(plain_label(name), y, 0)
            grid.addWidget(box, y, 1)
        grid.addWidget(self.automatic, 0, 2)
        grid.setColumnStretch(1, 1)

    def refresh(self, newest: Cycle | None) -> None:
        rig, locked = self._rig, self._bench.locked
        self.exposure.show_control(rig.exposure_s)
        self.gain.show_control(rig.gain)
        self.losses.setText(rig.account())
        self.automatic.setEnabled(rig.exposure_s is not None)
        self.setEnabled(not locked)
        self.setTitle("Camera, locked while measuring" if locked else "Camera")
        if locked or not (self._automatic and rig.exposure_s and newest):
            return
        exposure_s = rig.exposure_s.value
        taken_s = (newest.middle.exposure_s or 0) / newest.middle.relative_exposure
        current = rig.settings == rig.wanted and math.isclose(taken_s, exposure_s, rel_tol=0.03)
        if current and (better_s := self._automatic.better(newest, exposure_s)):
            rig.request(exposure_s=better_s)

    def _automate(self, on: bool) -> None:
        control = self._rig.exposure_s
        mains_hz = self._rig.parts.timing.mains_hz
        self._automatic = AutoExposure(control, mains_hz) if on and control else None

    def _set_by_hand(self, seconds: float) -> None:
        self.automatic.setChecked(False)
        self._rig.request(exposure_s=seconds)


class PhasePanel(QGroupBox):
    """For a filter that cannot say where it is."""

    advice = Signal(str)

    def __init__(self, rig: Rig) -> None:
        super().__init__("Colour phase")
        self._rig = rig
        self._check: ColourCheck | None = None
        grid = QGridLayout(self)
        hint = plain_label("Fill the box with something red, then press Check.")
        hint.setWordWrap(True)
        grid.addWidget(hint, 0, 0, 1, 2)
        grid.addWidget(button("Check", self._start, "Check the colour phase", "C"), 1, 0)
        grid.addWidget(
            button("Rotate", lambda: rig.rotate_phase(1), "Rotate the colour phase", "P"), 1, 1
        )

    def watch(self, cycle: Cycle, box: Region) -> None:
        if self._check is None:
            return
        red = self._check.add(cycle, box)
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
