"""Small widgets that every part of the window uses."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QFileDialog, QPushButton, QWidget


def key_button(text: str, key: str, act: Callable[[], object] | None = None) -> QPushButton:
    button = QPushButton(text)
    button.setShortcut(QKeySequence(key))
    button.setToolTip(f"Key: {key}")
    button.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    if act:
        button.clicked.connect(lambda: act())
    return button


def retitle(button: QPushButton, text: str) -> None:
    """Qt drops a button's shortcut whenever its text is set."""
    if text != button.text():
        key = button.shortcut()
        button.setText(text)
        button.setShortcut(key)


def file_dialog(
    parent: QWidget,
    title: str,
    mode: QFileDialog.FileMode,
    chosen: Callable[[str], object],
    kinds: str = "",
) -> QFileDialog:
    """Call `open` on it. Unlike Qt's static dialogs, it lets the video go on."""
    dialog = QFileDialog(parent, title, filter=kinds)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.setFileMode(mode)
    dialog.fileSelected.connect(chosen)
    return dialog
