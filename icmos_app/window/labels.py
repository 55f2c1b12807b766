"""Labels, which never read their text as mark-up."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel


def plain_label(text: str = "", *, figure: bool = False, wrap: bool = False) -> QLabel:
    """Qt would otherwise read a file name or an error such as `<b>` as mark-up."""
    label = QLabel(text)
    label.setTextFormat(Qt.TextFormat.PlainText)
    if figure:
        label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
    if wrap:
        label.setWordWrap(True)
        label.setMinimumWidth(1)  # one long word must not widen the window
    return label


def hint(text: str) -> QLabel:
    label = plain_label(text, wrap=True)
    label.setEnabled(False)
    return label
