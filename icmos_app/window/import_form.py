"""The boxes that say how another program's file is read."""

from itertools import permutations

from PySide6.QtCore import QLocale, Signal
from PySide6.QtGui import QDoubleValidator
from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLineEdit, QSpinBox, QWidget

from icmos_app.files.foreign import ForeignFieldReader
from icmos_app.files.options import ImportOptions, letters
from icmos_app.readers.base import Stack
from icmos_app.window.controls import button, row
from icmos_app.window.labels import hint

AUTOMATIC = "Automatic"
CYCLES, FIELDS = "Colour, each a whole cycle", "Grey, each one field"
UNFILTERED = "Grey, from a camera with no filter"
ORDERS = ["".join(order) for order in permutations("RGB")]
NUMBERS = {
    "black": "Black, counts",
    "white": "White, counts",
    "gamma": "Gamma",
    "rate": "Fields a second",
}


class ImportForm(QWidget):
    changed = Signal()

    def __init__(self, stack: Stack, options: ImportOptions) -> None:
        super().__init__()
        self._in_use = ORDERS[0]
        self.order, self.kind = QComboBox(), QComboBox()
        self.order.addItems([AUTOMATIC, *ORDERS])
        self.order.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.order.setCurrentText((options.order or "").upper())
        self._rotate = button("Rotate", self._rotate_phase, "Rotate the colour phase. Key: P")
        self._rotate.setShortcut("P")  # a list of choices would take a plain key press
        self._rotate.setAutoDefault(False)
        self.checked = QCheckBox("I have checked these colours")
        self.checked.setChecked(bool(options.order) and not options.order_is_trial)
        self.first = QSpinBox(
            minimum=1, maximum=stack.count, value=min(options.offset + 1, stack.count)
        )
        if stack.planes_per_page == 3:
            self.kind.addItem(CYCLES)
        self.kind.addItems([FIELDS, UNFILTERED])
        self.kind.setCurrentText(UNFILTERED if options.grey else FIELDS if options.mono else CYCLES)
        self.numbers = {name: _number_box(getattr(options, name)) for name in NUMBERS}

        form = QFormLayout(self)
        form.addRow("Pictures", self.kind)
        form.addRow("Order", row(self.order, self._rotate))
        form.addRow("", self.checked)
        form.addRow("First field", self.first)
        for name, title in NUMBERS.items():
            form.addRow(title, self.numbers[name])
        form.addRow(
            hint("An empty box shows what is in use. White is 1023 for 10 bits, and 4095 for 12.")
        )
        # What was checked was the colours as they were, so any change to them takes the tick away.
        for signal in (
            self.order.currentIndexChanged,
            self.kind.currentIndexChanged,
            self.first.valueChanged,
        ):
            signal.connect(lambda: self.checked.setChecked(False))
            signal.connect(self.changed)
        for signal in (self.checked.toggled, *(box.textChanged for box in self.numbers.values())):
            signal.connect(self.changed)

    def options(self) -> ImportOptions:
        order, is_checked = self.order.currentText(), self.checked.isChecked()
        given = order if order in ORDERS else self._in_use if is_checked else None
        black, white, gamma, rate = map(_number_in, self.numbers.values())
        offset, kind = self.first.value() - 1, self.kind.currentText()
        if kind == UNFILTERED:
            return ImportOptions(black, white, offset=offset, gamma=gamma, rate=rate, grey=True)
        mono = kind == FIELDS and self.kind.itemText(0) == CYCLES
        return ImportOptions(
            black, white, given, offset, mono, gamma, rate, bool(given) and not is_checked
        )

    def show_in_use(self, reader: ForeignFieldReader) -> None:
        if self.order.currentText() in ORDERS or not self.checked.isChecked():
            self._in_use = letters(reader.table.order)
        if reader.options.order is None:
            self.order.setItemText(0, f"{AUTOMATIC}: {letters(reader.table.order)}")
        self._rotate.setEnabled(not reader.table.has_fixed_colours)
        for control in (self.order, self.checked):
            control.setEnabled(not reader.is_grey)
        self.first.setSingleStep(3 if reader.table.has_fixed_colours and not reader.is_grey else 1)
        in_use = reader.levels.black, reader.levels.white, reader.gamma, reader.table.fields_per_s
        for box, value in zip(self.numbers.values(), in_use, strict=True):
            box.setPlaceholderText(f"{value:.6g}")

    def _rotate_phase(self) -> None:
        order = self.options().order or self._in_use
        self.order.setCurrentText(order[1:] + order[0])


def _number_box(value: float | None) -> QLineEdit:
    box = QLineEdit("" if value is None else f"{value:.12g}", maxLength=20)
    validator = QDoubleValidator(box)
    locale = QLocale.c()
    locale.setNumberOptions(QLocale.NumberOption.RejectGroupSeparator)
    validator.setLocale(locale)
    box.setValidator(validator)
    return box


def _number_in(box: QLineEdit) -> float | None:
    return float(box.text()) if box.hasAcceptableInput() else None
