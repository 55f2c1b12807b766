"""Labels, and the wording of the figures on them."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel

NO_VALUE = "\N{EN DASH}"


def plain_label(text: str = "", *, figure: bool = False) -> QLabel:
    """Qt would otherwise read a file name or an error such as `<b>` as mark-up."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    if figure:
        label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
    return label


def lux_text(lux: float) -> str:
    return f"{lux:g} lx"
