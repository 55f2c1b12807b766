"""The box that shows how the file on show is being read."""

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QGroupBox, QVBoxLayout

from icmos_app.errors import USER_ERRORS, explain
from icmos_app.files.foreign import ForeignFieldReader
from icmos_app.files.options import letters
from icmos_app.files.remembered import remember_options
from icmos_app.replay import Player
from icmos_app.window.controls import MORE, button, row
from icmos_app.window.labels import plain_label


class ImportPanel(QGroupBox):
    advice = Signal(str)

    def __init__(
        self, reader: ForeignFieldReader, player: Player, change: Callable[[], object]
    ) -> None:
        super().__init__("File")
        self._reader, self._player = reader, player
        self.summary = plain_label(wrap=True)
        column = QVBoxLayout(self)
        column.addWidget(self.summary)
        column.addLayout(
            row(
                button(f"Settings{MORE}", change, "Change how the file is read", "I"),
                button("Rotate", self._rotate, "Rotate the colour phase", "P"),
            )
        )
        self._summarise()

    def _rotate(self) -> None:
        reader = self._reader
        try:
            reader.rotate_phase()
            self._player.seek(self._player.position)
            self._summarise()
            remember_options(reader.path, reader.options)
        except USER_ERRORS as error:
            self.advice.emit(explain(error))
        else:
            self.advice.emit(
                f"The order is now {letters(reader.table.order)}. "
                "Once the colours are right, confirm them under Settings."
            )

    def _summarise(self) -> None:
        reader, table = self._reader, self._reader.table
        is_colour = reader.stack.is_colour and not reader.options.mono
        kind = f"{'Colour pictures' if is_colour else 'Grey fields'}\nOrder {letters(table.order)}"
        lines = (
            f"{'No filter' if reader.is_grey else kind}, from field {reader.options.offset + 1}",
            f"Black {reader.levels.black:g}, white {reader.levels.white:g}, gamma {reader.gamma:g}",
            f"{table.fields_per_s:.4g} fields/s{'' if table.is_timed else ', assumed'}",
            f"Lost fields: {table.lost}" if table.lost else "",
        )
        self.summary.setText("\n".join(lines).strip())
