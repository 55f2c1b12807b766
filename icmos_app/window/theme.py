"""The window's colours. The picture keeps its own, though the red theme dims it."""

from dataclasses import dataclass

from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication

Role = QPalette.ColorRole
# What is drawn by hand takes its colours from these roles, and so follows the theme.
REGION, CAUTION, ALARM, QUIET = Role.BrightText, Role.Link, Role.LinkVisited, Role.PlaceholderText


@dataclass(frozen=True, slots=True)
class Theme:
    window: str
    button: str
    base: str
    text: str
    quiet: str
    chosen: str
    region: str
    caution: str
    alarm: str
    fault_bar: str
    advice_bar: str
    bar_text: str
    channels: tuple[str, str, str]
    veil: int = 0  # the opacity, out of 255, of the black laid over the picture


DARK = Theme(
    "#222426", "#34373b", "#17181a", "#e8eaed", "#9a9ea3", "#2f6f9f", "#4de1ff", "#ffc93c",
    "#ff6b5e", "#8c2f26", "#5e4c17", "#ffffff", ("#ff5d52", "#58d068", "#5b9dff"),
)  # fmt: skip
# Rods hardly see red, so an eye that is used to the dark stays so.
RED = Theme(
    "#0c0000", "#200000", "#040000", "#d01400", "#8c0c00", "#4c0000", "#e01800", "#e01800",
    "#ff2000", "#500000", "#2a0000", "#f01c00", ("#e01800", "#980c00", "#600000"), 110,
)  # fmt: skip


def apply_theme(theme: Theme) -> None:
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    palette = QPalette(QColor(theme.button), QColor(theme.window))
    for colour, roles in (
        (theme.text, (Role.WindowText, Role.Text, Role.ButtonText, Role.ToolTipText)),
        (theme.base, (Role.Base, Role.AlternateBase, Role.ToolTipBase)),
        (theme.chosen, (Role.Highlight, Role.Accent)),
        (theme.bar_text, (Role.HighlightedText,)),
        (theme.quiet, (QUIET,)),
        (theme.region, (REGION,)),
        (theme.caution, (CAUTION,)),
        (theme.alarm, (ALARM,)),
    ):
        for role in roles:
            palette.setColor(role, QColor(colour))
    for role in (Role.WindowText, Role.Text, Role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor(theme.quiet))
    application.setPalette(palette)
    application.setStyleSheet(f"""
        QPushButton:checked {{ background: {theme.chosen}; color: {theme.bar_text}; }}
        QPushButton#record:checked {{ background: {theme.fault_bar}; color: {theme.bar_text}; }}
        QCheckBox::indicator:unchecked {{ border: 1px solid {theme.quiet}; }}
        QToolTip {{ color: {theme.text}; background: {theme.base}; border: 0; }}
        NoticeBar QLabel {{ color: {theme.bar_text}; padding: 6px; }}
        NoticeBar #fault {{ background: {theme.fault_bar}; }}
        NoticeBar #request {{ background: {theme.chosen}; }}
        NoticeBar #advice {{ background: {theme.advice_bar}; }}
    """)
