"""What is drawn over the picture: its labels, and the regions."""

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QTransform

from icmos_app.window.region_editor import RegionEditor

MARGIN, HANDLE_PX = 8, 7
SHADE = QColor(0, 0, 0, 200)
Align = Qt.AlignmentFlag


def draw_tag(painter: QPainter, area: QRectF, text: str, align: Align, colour: QColor) -> None:
    font = painter.font()
    font.setBold(True)
    painter.setFont(font)
    inside = area.adjusted(2 * MARGIN, 1.5 * MARGIN, -2 * MARGIN, -1.5 * MARGIN)
    box = painter.boundingRect(inside, align, text)
    painter.fillRect(box.adjusted(-MARGIN, -MARGIN / 2, MARGIN, MARGIN / 2), SHADE)
    painter.setPen(colour)
    painter.drawText(inside, align, text)


def draw_regions(painter: QPainter, editor: RegionEditor, view: QTransform, colour: QColor) -> None:
    """Only the selected one is named, or the names would hide the checker."""
    painter.setPen(colour)
    painter.drawRects([view.mapRect(QRectF(*area.box)).toRect() for area in editor.areas])
    painter.setPen(QPen(colour, 2))
    for corner in editor.corners or ():
        painter.drawEllipse(view.map(corner), HANDLE_PX, HANDLE_PX)
    if area := editor.current:
        painter.drawRect(box := view.mapRect(QRectF(*area.box)))
        handle = QRectF(0, 0, HANDLE_PX, HANDLE_PX)
        handle.moveCenter(box.bottomRight())
        painter.fillRect(handle, colour)
        if not editor.single:
            name = QRectF(painter.fontMetrics().boundingRect(area.name)).adjusted(-4, -1, 4, 1)
            name.moveBottomLeft(QPointF(box.left() - 1, max(box.top() - 2, name.height())))
            painter.fillRect(name, SHADE)
            painter.drawText(name, Align.AlignCenter, area.name)
