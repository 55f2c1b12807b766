"""Small widgets that every part of the window uses."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QButtonGroup,
    QCheckBox,
    QFileDialog,
    QHBoxLayout,
    QLineEdit,
    QPushButton,
    QWidget,
)

from icmos_app.window.keys import bind_key

MORE = "\N{HORIZONTAL ELLIPSIS}"


def button(
    text: str, act: Callable[[], object] | None = None, purpose: str = "", key: str = ""
) -> QPushButton:
    made = QPushButton(text.replace("&", "&&"))
    _equip(made, purpose, key)
    if act:
        made.clicked.connect(lambda: act())
    return made


def check_box(
    text: str, checked: bool, act: Callable[[bool], object], purpose: str = "", key: str = ""
) -> QCheckBox:
    made = QCheckBox(text)
    made.setChecked(checked)
    _equip(made, purpose, key)
    made.toggled.connect(act)
    return made


def _equip(made: QAbstractButton, purpose: str, key: str) -> None:
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # or Space would press the last one clicked
    made.setToolTip(purpose)
    if key:
        bind_key(made, key, purpose)


def row(*widgets: QWidget) -> QHBoxLayout:
    layout = QHBoxLayout()
    for widget in widgets:
        layout.addWidget(widget)
    return layout


def choices(parent: QWidget, buttons: Sequence[QPushButton], chosen: int) -> QHBoxLayout:
    """A row of which one is down."""
    group = QButtonGroup(parent)
    for index, each in enumerate(buttons):
        each.setCheckable(True)
        each.setChecked(index == chosen)
        each.setMinimumWidth(50)
        group.addButton(each)
    return row(*buttons)


def text_box(text: str, hint: str, longest: int = 1000) -> QLineEdit:
    box = QLineEdit(text, placeholderText=hint, maxLength=longest)
    box.returnPressed.connect(box.clearFocus)  # so that the single-key shortcuts work again
    return box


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


def save_dialog(
    parent: QWidget, title: str, stem: str, suffix: str, chosen: Callable[[Path, bool], object]
) -> None:
    """`chosen` gets the path, with its suffix, and whether it may be replaced."""

    def complete(text: str) -> None:
        # The dialog has asked before replacing only the very name that was typed.
        named = text.lower().endswith(suffix)
        chosen(Path(text if named else text + suffix), named)

    dialog = file_dialog(parent, title, QFileDialog.FileMode.AnyFile, complete)
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.selectFile(stem + suffix)
    dialog.open()
