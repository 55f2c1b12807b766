"""The keys, and the sheet that lists them.

Qt's own shortcuts die with a hidden button, which would be most of them in full screen.
"""

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QAbstractButton, QDialog, QFormLayout, QHBoxLayout, QWidget

from icmos_app.window.labels import plain_label

MOUSE = {
    "Wheel": "Zoom about the pointer",
    "Right-drag": "Pan",
    "Drag the line": "Move the split view's wipe",
    "Drag a box": "Move it; its corner resizes it",
    "Drag elsewhere": "Draw a box",
    "Drop a file": "Open a recording or a rig",
}


def bind_key(button: QAbstractButton, key: str, purpose: str) -> None:
    button.setProperty("key", key)
    button.setProperty("purpose", purpose)
    button.setToolTip(f"{purpose}. Key: {key}")


def press_key(window: QWidget, event: QKeyEvent) -> bool:
    """Tell whether a button had this key. Text boxes have taken what is theirs by now."""
    name = QKeySequence(event.keyCombination()).toString()
    # A digit may come from the keypad, or need Shift on this keyboard.
    name = name.removeprefix("Shift+").removeprefix("Num+")
    for button in window.findChildren(QAbstractButton):
        if button.property("key") == name:
            if not event.isAutoRepeat() or button.autoRepeat():
                button.click()
            return True
    return False


class HelpSheet(QDialog):
    """Made from the window's own buttons and menus, so that it cannot go out of date."""

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self.setWindowTitle("Keys and mouse")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        keys: dict[str, list[str]] = {}
        for button in window.findChildren(QAbstractButton):
            if button.property("key"):
                keys.setdefault(button.property("purpose"), []).append(button.property("key"))
        for action in window.actions():
            keys[action.text().replace("&", "")] = [key.toString() for key in action.shortcuts()]
        lines = [(", ".join(names), purpose) for purpose, names in keys.items()]
        lines = [*sorted(lines, key=lambda line: line[1]), *MOUSE.items()]
        columns, half = QHBoxLayout(self), (len(lines) + 1) // 2
        columns.setSpacing(30)
        for part in (lines[:half], lines[half:]):
            columns.addLayout(form := QFormLayout())
            form.setSpacing(8)
            for names, purpose in part:
                form.addRow(label := plain_label(names), plain_label(purpose))
                label.setStyleSheet("font-weight: bold")
