"""A list of regions, and what the mouse does to it. Points are in the picture's pixels."""

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import QObject, QPointF, QRectF, Qt, Signal

from icmos_app.lab.metrics import Region
from icmos_app.lab.regions import MOST_REGIONS, SMALLEST_PX, Area, unused_name


class RegionEditor(QObject):
    changed = Signal()  # at every step of a drag too
    edited = Signal()  # once a change is complete
    cornered = Signal(list)  # four points have been clicked

    def __init__(self, areas: Sequence[Area], single: bool = False) -> None:
        """In a `single` one, drawing a region replaces the last."""
        super().__init__()
        self.areas, self.single, self.selected = tuple(areas), single, 0
        self.corners: list[QPointF] | None = None  # while they are being clicked
        self._anchor = QPointF()
        self._held: Region | None = None  # as it was when the move began
        self._is_new = self._dragged = False

    @property
    def current(self) -> Area | None:
        return self.areas[self.selected] if self.selected < len(self.areas) else None

    def select(self, index: int) -> None:
        self.selected = max(0, min(index, len(self.areas) - 1))
        self.changed.emit()

    def set_areas(self, areas: Sequence[Area], selected: int | None = None) -> None:
        self.areas = tuple(areas[:MOST_REGIONS])
        self.select(self.selected if selected is None else selected)
        self.edited.emit()

    def with_current(self, *areas: Area) -> tuple[Area, ...]:
        """The list, with these in the selected one's place."""
        return (*self.areas[: self.selected], *areas, *self.areas[self.selected + 1 :])

    def cursor_at(self, point: QPointF, reach: float) -> Qt.CursorShape:
        if self.corners is None and self._at_handle(point, reach):
            return Qt.CursorShape.SizeFDiagCursor
        if self.corners is None and self._index_at(point) is not None:
            return Qt.CursorShape.SizeAllCursor
        return Qt.CursorShape.CrossCursor

    def press(self, point: QPointF, reach: float) -> bool:
        """Tell whether a drag begins. `reach` is how near a handle counts as on it."""
        if self.corners is not None:
            self.corners.append(point)
            if len(self.corners) == 4:
                corners, self.corners = self.corners, None
                self.cornered.emit([corner.toTuple() for corner in corners])
            self.changed.emit()
            return False
        self._anchor, self._held, self._is_new, self._dragged = point, None, False, False
        if self.current and self._at_handle(point, reach):
            self._anchor = QPointF(*self.current.box[:2])
        elif (index := self._index_at(point)) is not None:
            self.select(index)
            self._held = self.areas[index].box
        else:
            self._is_new = True
        return True

    def drag(self, point: QPointF, width: int, height: int) -> None:
        if held := self._held:
            shift = point - self._anchor
            x = max(0, min(round(held.x + shift.x()), width - held.width))
            y = max(0, min(round(held.y + shift.y()), height - held.height))
            box = held._replace(x=x, y=y)
        else:
            drawn = QRectF(self._anchor, point).normalized() & QRectF(0, 0, width, height)
            whole = drawn.toAlignedRect()
            box = Region(whole.x(), whole.y(), whole.width(), whole.height())
            if min(box.width, box.height) < SMALLEST_PX:
                return
        if self._is_new and not self.single and len(self.areas) < MOST_REGIONS:
            self.areas += (Area(unused_name("Region", self.areas), box),)
            self.selected, self._is_new = len(self.areas) - 1, False
        if self.current and (self.single or not self._is_new):
            self.areas, self._dragged = self.with_current(replace(self.current, box=box)), True
            self.changed.emit()

    def release(self) -> None:
        if self._dragged:
            self._dragged = False
            self.edited.emit()

    def _index_at(self, point: QPointF) -> int | None:
        """The smallest, so that a large region cannot bury the others."""
        under = [i for i, area in enumerate(self.areas) if QRectF(*area.box).contains(point)]
        return min(under, key=lambda i: self.areas[i].box.width, default=None)

    def _at_handle(self, point: QPointF, reach: float) -> bool:
        corner = QRectF(*self.current.box).bottomRight() if self.current else None
        return corner is not None and (point - corner).manhattanLength() <= reach
