"""The box that switches illuminant modes, and edits them."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtWidgets import QFormLayout, QGridLayout, QGroupBox, QPushButton, QVBoxLayout, QWidget

from icmos_app.errors import InputError
from icmos_app.lab.bench import Bench
from icmos_app.lab.chart import white_balance
from icmos_app.lab.setup import BRIGHTEST_LUX, DIMMEST_LUX, LONGEST_NAME, PAPERS_MODES, Mode
from icmos_app.window.controls import button, row, text_box
from icmos_app.window.labels import hint
from icmos_app.window.notices import NoticeBar

KEYED_MODES = 9


class ModePanel(QGroupBox):
    def __init__(
        self, bench: Bench, notices: NoticeBar, box_colour: Callable[[], np.ndarray]
    ) -> None:
        """`box_colour` gives the camera's mean colour in the box on the picture."""
        super().__init__("Illuminant mode")
        self._bench, self._notices, self._box_colour = bench, notices, box_colour
        self._buttons: dict[Mode, QPushButton] = {}
        self._shown: Mode | None = None
        self.name = text_box("", "A new name makes a new mode", LONGEST_NAME)
        self.lux = text_box("", "Such as 0.002")
        self._grid, editor = QGridLayout(), QWidget(visible=False)
        form = QFormLayout(editor)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Name", self.name)
        form.addRow("Light, lx", self.lux)
        form.addRow(hint("Saving also keeps the exposure and gain that are set now."))
        form.addRow(row(button("Save mode", self._save), button("Remove mode", self._remove)))
        form.addRow(
            button("Balance white on the box", self._balance, "Put the box on something grey")
        )
        edit = button("Edit modes")
        edit.setCheckable(True)
        edit.toggled.connect(editor.setVisible)
        column = QVBoxLayout(self)
        column.addLayout(self._grid)
        column.addWidget(edit)
        column.addWidget(editor)
        self.refresh()

    def refresh(self) -> None:
        bench = self._bench
        if list(self._buttons) != bench.setup.modes:
            self._make_buttons()
        for mode, each in self._buttons.items():
            each.setChecked(mode == bench.mode)
        if bench.mode and bench.mode != self._shown:
            self._shown = bench.mode
            self.name.setText(bench.mode.name)
            self.lux.setText(f"{bench.mode.lux:g}")
        self.setEnabled(not bench.locked)

    def _make_buttons(self) -> None:
        for old in self._buttons.values():
            old.setParent(None)
            old.deleteLater()
        self._buttons = {}
        for index, mode in enumerate(self._bench.setup.modes):
            key = str(index + 1) if index < KEYED_MODES else ""
            name = mode.name if len(mode.name) < 17 else f"{mode.name[:15]}\N{HORIZONTAL ELLIPSIS}"
            each = button(name, partial(self._switch, mode), "Switch the illuminant mode", key)
            each.setCheckable(True)
            each.setMinimumWidth(50)
            self._grid.addWidget(each, *divmod(index, 2))
            self._buttons[mode] = each

    def _switch(self, mode: Mode) -> None:
        self._bench.switch(mode)
        self.refresh()

    def _save(self) -> None:
        bench, name = self._bench, self.name.text().strip()
        try:
            lux = float(self.lux.text().replace(",", ".").removesuffix("lx"))
        except ValueError:
            lux = 0
        if not (name and DIMMEST_LUX <= lux <= BRIGHTEST_LUX):
            self._notices.advise("A mode needs a name, and a light level in lux, such as 0.002.")
            return
        like = next((mode for mode in bench.setup.modes if mode.name == name), bench.mode)
        exposure, gain = bench.rig.exposure_s, bench.rig.gain
        mode = Mode(
            name=name,
            lux=lux,
            exposure_ms=round(1e3 * exposure.value, 6) if exposure else None,
            gain=gain.value if gain else None,
            calibration=like.calibration if like else None,
            white_balance=like.white_balance if like else None,
        )
        with self._notices.catching():
            bench.save_mode(mode)
            self._switch(mode)
            self._notices.advise(f"Saved the mode '{name}' in {bench.path}.")

    def _remove(self) -> None:
        with self._notices.catching():
            name = self._present().name
            self._bench.remove_mode(name)
            stays = any(mode.name == name for mode in PAPERS_MODES)
            self._notices.advise(
                f"The mode '{name}' is {'back as it came' if stays else 'removed'}."
            )

    def _balance(self) -> None:
        with self._notices.catching():
            mode, balance = self._present(), white_balance(self._box_colour())
            self._bench.save_mode(mode.model_copy(update={"white_balance": balance}))
            self._notices.advise(f"In the mode '{mode.name}', the box is now grey.")

    def _present(self) -> Mode:
        if self._bench.mode is None:
            raise InputError("Choose a mode first.")
        return self._bench.mode
