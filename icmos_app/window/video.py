"""Shows the picture, what it is, and the measured region, which can be dragged."""

from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QTransform
from PySide6.QtWidgets import QSizePolicy, QWidget

from icmos_app.lab.metrics import Region
from icmos_app.pipeline.display import Picture, View

SMALLEST_REGION_PX = 4
MARGIN = 8
REGION_COLOUR, CAUTION_COLOUR, ALARM_COLOUR = "#4de1ff", "#ffc93c", "#ff6b5e"
Align = Qt.AlignmentFlag


class VideoView(QWidget):
    region_changed = Signal(object)
    painted = Signal(object)  # each picture, when it first reaches the screen

    def __init__(self) -> None:
        super().__init__()
        self.picture: Picture | None = None
        self.region: Region | None = None
        self.alarm = ""  # why the picture is not current
        self.caution = ""  # what a viewer must know of the picture
        self._unpainted = False
        self._drag: tuple[QPointF, Region | None] | None = None
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(320, 256)
        self.setMouseTracking(True)
        self.setFocusPolicy(
            Qt.FocusPolicy.ClickFocus
        )  # a click takes the keys back from a text box

    def sizeHint(self) -> QSize:
        return QSize(1280, 1024)

    def show_picture(self, picture: Picture) -> None:
        self.picture, self._unpainted = picture, True
        if not self._drag:
            self.region = picture.measured.region
        self.update()

    def clear(self) -> None:
        self.picture = self.region = self._drag = None
        self._unpainted = False
        self.update()

    def set_warnings(self, alarm: str, caution: str) -> None:
        if (alarm, caution) != (self.alarm, self.caution):
            self.alarm, self.caution = alarm, caution
            self.update()

    def to_widget(self) -> QTransform:
        """From picture pixels to this widget's coordinates."""
        assert self.picture is not None
        height, width = self.picture.pixels.shape
        scale = min(self.width() / width, self.height() / height)
        left, top = (self.width() - scale * width) // 2, (self.height() - scale * height) // 2
        return QTransform(scale, 0, 0, scale, left, top)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), Qt.GlobalColor.black)
            area = (
                self._paint_picture(painter, self.picture) if self.picture else QRectF(self.rect())
            )
            if self.alarm:
                painter.fillRect(area, QColor(0, 0, 0, 150))
                _tag(painter, area, self.alarm, Align.AlignCenter, ALARM_COLOUR)
            if self.caution:
                _tag(painter, area, self.caution, Align.AlignTop | Align.AlignLeft, CAUTION_COLOUR)
        if self._unpainted:
            self._unpainted = False
            self.painted.emit(self.picture)

    def _paint_picture(self, painter: QPainter, picture: Picture) -> QRectF:
        height, width = picture.pixels.shape
        image = QImage(picture.pixels.data, width, height, 4 * width, QImage.Format.Format_RGB32)
        area = self.to_widget().mapRect(QRectF(image.rect()))
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(area, image)
        if picture.view is not View.DENOISED:
            _tag(painter, area, View.RAW.value, Align.AlignBottom | Align.AlignLeft)
        if picture.view is not View.RAW:
            _tag(painter, area, View.DENOISED.value, Align.AlignBottom | Align.AlignRight)
        if picture.view is View.SPLIT:
            painter.setPen(Qt.GlobalColor.white)
            middle = area.center().x()
            painter.drawLine(QPointF(middle, area.top()), QPointF(middle, area.bottom()))
        if self.region:
            painter.setPen(QPen(QColor(REGION_COLOUR), 2))
            painter.drawRect(self.to_widget().mapRect(QRectF(*self.region)))
        return area

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.picture and event.button() == Qt.MouseButton.LeftButton:
            point = self._in_picture(event)
            self._drag = point, self.region if self._over_region(point) else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not self.picture:
            return
        point = self._in_picture(event)
        if not self._drag:
            over = self._over_region(point)
            self.setCursor(Qt.CursorShape.SizeAllCursor if over else Qt.CursorShape.CrossCursor)
            return
        height, width = self.picture.pixels.shape
        start, held = self._drag
        if held:
            x = min(max(0, round(held.x + point.x() - start.x())), width - held.width)
            y = min(max(0, round(held.y + point.y() - start.y())), height - held.height)
            self.region = held._replace(x=x, y=y)
        else:
            box = (QRectF(start, point).normalized() & QRectF(0, 0, width, height)).toAlignedRect()
            if min(box.width(), box.height()) < SMALLEST_REGION_PX:
                return
            self.region = Region(box.x(), box.y(), box.width(), box.height())
        self.region_changed.emit(self.region)
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._drag = None

    def _in_picture(self, event: QMouseEvent) -> QPointF:
        inverse: QTransform = self.to_widget().inverted()[0]
        return inverse.map(event.position())

    def _over_region(self, point: QPointF) -> bool:
        return self.region is not None and QRectF(*self.region).contains(point)


def _tag(painter: QPainter, area: QRectF, text: str, align: Align, colour: str = "white") -> None:
    font = painter.font()
    font.setBold(True)
    painter.setFont(font)
    inside = area.adjusted(2 * MARGIN, 1.5 * MARGIN, -2 * MARGIN, -1.5 * MARGIN)
    box = painter.boundingRect(inside, align, text)
    painter.fillRect(box.adjusted(-MARGIN, -MARGIN / 2, MARGIN, MARGIN / 2), QColor(0, 0, 0, 200))
    painter.setPen(QColor(colour))
    painter.drawText(inside, align, text)
