"""The View and Help menus."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu

from icmos_app.window.keys import HelpSheet
from icmos_app.window.video import ZOOM_STEP

if TYPE_CHECKING:
    from icmos_app.window.main import LiveWindow


def add_item(
    menu: QMenu, text: str, keys: str, act: Callable[[], object], checked: bool | None = None
) -> QAction:
    """The window holds it too, so that its keys work in full screen, where the menu is hidden."""
    action = menu.addAction(text)
    action.setShortcuts([QKeySequence(key) for key in keys.split()])
    action.setCheckable(checked is not None)
    action.setChecked(bool(checked))
    action.triggered.connect(lambda: act())
    window = menu.parentWidget()
    assert window
    window.addAction(action)
    return action


def add_view_menus(window: "LiveWindow") -> None:
    view, help_menu, habits = QMenu("&View", window), QMenu("&Help", window), window.habits
    add_item(
        view, "&Full screen", "F F11", lambda: window.set_full_screen(not window.isFullScreen())
    )
    add_item(view, "&Leave full screen", "Esc", window.escape)
    add_item(view, "Red &night theme", "N", partial(window.toggle, "night"), habits.night)
    add_item(view, "Show the measured &box", "X", partial(window.toggle, "box"), habits.box)
    view.addSeparator()
    add_item(view, "Zoom &in", "+ =", partial(window.video.zoom_by, ZOOM_STEP))
    add_item(view, "Zoom &out", "-", partial(window.video.zoom_by, 1 / ZOOM_STEP))
    add_item(view, "&Whole picture", "0", partial(window.video.zoom_by, 0))
    add_item(help_menu, "&Keys and mouse", "F1 H ?", lambda: HelpSheet(window).show())
    for menu in (view, help_menu):
        window.menuBar().addMenu(menu)
