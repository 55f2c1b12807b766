"""Shows the picture and what it is, and takes the mouse: zoom, pan, the wipe and the regions."""

from collections.abc import Callable

from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QImage,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QSizePolicy, QWidget

from icmos_app.pipeline.display import Picture, View
from icmos_app.window import theme
from icmos_app.window.overlay import Align, draw_regions, draw_tag
from icmos_app.window.region_editor import RegionEditor

ZOOM_STEP, DEEPEST_ZOOM = 2**0.5, 32
SHOW_PIXELS_FROM = 3  # screen pixels to one of the picture's
GRAB_PX = 8


class VideoView(QWidget):
    wiped = Signal(float)  # the share of the picture left of the line
    painted = Signal(object)  # each picture, when it first reaches the screen

    def __init__(self) -> None:
        super().__init__()
        self.picture: Picture | None = None
        self.editor: RegionEditor | None = None
        self.alarm = ""  # why the picture is not current
        self.caution = ""  # what a viewer must know of the picture
        self.veil = 0  # the theme's
        self.zoom = 1.0  # 1 fits the whole picture
        self._centre = QPointF(0.5, 0.5)  # as shares of the picture's sides
        self._unpainted = False
        self._drag: Callable[[QPointF], None] | None = None
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(320, 256)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)  # to take the keys back from a text box

    def sizeHint(self) -> QSize:
        return QSize(1280, 1024)

    def show_picture(self, picture: Picture) -> None:
        self._unpainted |= self.picture is None or picture.last_field is not self.picture.last_field
        self.picture = picture
        self.update()

    def clear(self) -> None:
        self.picture = self._drag = None
        self._unpainted = False
        self.zoom_by(0)

    def set_warnings(self, alarm: str, caution: str) -> None:
        if (alarm, caution) != (self.alarm, self.caution):
            self.alarm, self.caution = alarm, caution
            self.update()

    def to_widget(self) -> QTransform:
        """From picture pixels to this widget's coordinates. No pan can uncover the background."""
        width, height = self._picture_size()
        scale = self.zoom * min(self.width() / width, self.height() / height)
        left, top = (
            (room - side) // 2 if side <= room else min(0, max(room - side, room / 2 - at * side))
            for room, side, at in (
                (self.width(), scale * width, self._centre.x()),
                (self.height(), scale * height, self._centre.y()),
            )
        )
        return QTransform(scale, 0, 0, scale, left, top)

    def zoom_by(self, factor: float, about: QPointF | None = None) -> None:
        about = QRectF(self.rect()).center() if about is None else about
        held = self._in_picture(about)
        self.zoom = min(max(round(self.zoom * factor, 6), 1), DEEPEST_ZOOM)
        self._pin(held, about)

    def paintEvent(self, event: QPaintEvent) -> None:
        colour, area = self.palette().color, QRectF(self.rect())
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            if self.picture:
                area = self._paint_picture(painter, self.picture)
            if self.alarm:
                painter.fillRect(area, QColor(0, 0, 0, 150))
                draw_tag(painter, area, self.alarm, Align.AlignCenter, colour(theme.ALARM))
            if self.caution:
                top_left = Align.AlignTop | Align.AlignLeft
                draw_tag(painter, area, self.caution, top_left, colour(theme.CAUTION))
        if self._unpainted:
            self._unpainted = False
            self.painted.emit(self.picture)

    def _paint_picture(self, painter: QPainter, picture: Picture) -> QRectF:
        """Return the part of this widget that it covers."""
        (width, height), view, look = self._picture_size(), self.to_widget(), picture.look
        image = QImage(picture.pixels.data, width, height, 4 * width, QImage.Format.Format_RGB32)
        whole = view.mapRect(QRectF(image.rect()))
        smooth = self.zoom == 1 or view.m11() < SHOW_PIXELS_FROM
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, smooth)
        painter.drawImage(whole, image)
        area, ink = whole & QRectF(self.rect()), self.palette().color(theme.Role.WindowText)
        if self.veil:
            painter.fillRect(area, QColor(0, 0, 0, self.veil))
        if self.editor:
            draw_regions(painter, self.editor, view, self.palette().color(theme.REGION))
        if (x := self._wipe_x()) is not None:
            painter.setPen(ink)
            painter.drawLine(QPointF(x, area.top()), QPointF(x, area.bottom()))
            painter.fillRect(QRectF(x - 3, area.center().y() - 20, 7, 40), ink)
        details = [f"{look.plane.name.capitalize()} plane"] if look.plane is not None else []
        details += [f"Zoom {view.m11():.0%}"] if self.zoom > 1 else []
        for text, align in (
            (look.view is not View.DENOISED and "Raw", Align.AlignBottom | Align.AlignLeft),
            (look.view is not View.RAW and "Denoised", Align.AlignBottom | Align.AlignRight),
            (", ".join(details), Align.AlignTop | Align.AlignRight),
        ):
            if text:
                draw_tag(painter, area, text, align, ink)
        return area

    def wheelEvent(self, event: QWheelEvent) -> None:
        self.zoom_by(ZOOM_STEP ** (event.angleDelta().y() / 120), event.position())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if not self.picture:
            return
        point, cursor, editor = self._in_picture(event.position()), self._cursor(event), self.editor
        width, height = self._picture_size()
        if event.button() != Qt.MouseButton.LeftButton or cursor == Qt.CursorShape.OpenHandCursor:
            self._drag = lambda place: self._pin(point, place)
        elif cursor == Qt.CursorShape.SplitHCursor:
            self._drag = lambda place: self.wiped.emit(
                min(max(self._in_picture(place).x() / width, 0.02), 0.98)
            )
        elif editor and editor.press(point, GRAB_PX / self.to_widget().m11()):
            self._drag = lambda place: editor.drag(self._in_picture(place), width, height)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drag:
            self._drag(event.position())
        elif self.picture:
            self.setCursor(self._cursor(event))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._drag and self.editor:
            self.editor.release()
        self._drag = None

    def _cursor(self, event: QMouseEvent) -> Qt.CursorShape:
        """It also decides what a drag from here does."""
        wipe_x, editor, shape = self._wipe_x(), self.editor, Qt.CursorShape.OpenHandCursor
        if wipe_x is not None and abs(event.position().x() - wipe_x) <= GRAB_PX:
            return Qt.CursorShape.SplitHCursor
        if editor:
            point = self._in_picture(event.position())
            shape = editor.cursor_at(point, GRAB_PX / self.to_widget().m11())
            if shape == Qt.CursorShape.CrossCursor and editor.single and self.zoom > 1:
                return Qt.CursorShape.OpenHandCursor
        return shape

    def _wipe_x(self) -> float | None:
        if self.picture is None or self.picture.view is not View.SPLIT:
            return None
        return (
            self.to_widget().map(QPointF(self.picture.look.wipe * self._picture_size()[0], 0)).x()
        )

    def _pin(self, point: QPointF, place: QPointF) -> None:
        """Pan so that this point of the picture is at this place in the widget."""
        width, height = self._picture_size()
        centre = point + (QRectF(self.rect()).center() - place) / self.to_widget().m11()
        self._centre = QPointF(centre.x() / width, centre.y() / height)
        self.update()

    def _picture_size(self) -> tuple[int, int]:
        height, width = self.picture.pixels.shape if self.picture else (1, 1)
        return width, height

    def _in_picture(self, place: QPointF) -> QPointF:
        inverse: QTransform = self.to_widget().inverted()[0]
        return inverse.map(place)
