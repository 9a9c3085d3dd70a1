"""Data that is not sound, as stacked traces: its named channels, and its components with a tick for each."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontMetrics, QKeyEvent, QMouseEvent, QPainter, QPen, QWheelEvent
from PySide6.QtWidgets import QApplication, QScrollBar

from bssworkbench.base.numbers import shown
from bssworkbench.experiment.run.transport import LaneKey
from bssworkbench.figures.lanes import Column, Lane
from bssworkbench.gui.editors.controls import ARROWS, ENTER, describe, em, faded, polygon
from bssworkbench.gui.theme import boldness, theme_of
from bssworkbench.gui.views.lanes import LanesView

_OPENING_SECONDS, _OPENING_SAMPLES = 10, 1_000  # the larger is shown at first
_FEWEST_SAMPLES = 16
_GAP = 12
_MIDDLE = Qt.AlignmentFlag.AlignVCenter
_LEFT, _RIGHT = Qt.AlignmentFlag.AlignLeft | _MIDDLE, Qt.AlignmentFlag.AlignRight | _MIDDLE
_ORIGINAL = "#F08A7E"  # shows on light and dark


class TracesView(LanesView):
    selected = Signal(int)  # a component, from 0
    ticked = Signal(object)  # all the components to remove, from 1

    def __init__(self) -> None:
        super().__init__()
        describe(
            self,
            "Channels and components",
            "Click a component to see its weights and spectrum; tick it to remove it from the channels.\n"
            "The wheel zooms, or over the names it scrolls; drag to pan.\n"
            "Keys: Up and Down choose, Enter ticks, Left and Right pan, + and − zoom.",
        )
        self._rate = 1.0
        self._choices: tuple[int, tuple[int, ...], bool] = (0, (), False)  # as last shown
        self.removed: tuple[int, ...] = ()  # ahead of those, while a tick is on its way to the run
        self._gutters = [0, 0]
        self._recoloured = lru_cache(maxsize=256)(_recoloured)  # the same objects, whose images are kept
        self.scroll_bars = [QScrollBar(Qt.Orientation.Vertical, self) for _ in range(2)]
        for bar in self.scroll_bars:
            bar.setCursor(Qt.CursorShape.ArrowCursor)
            bar.valueChanged.connect(lambda _: self.update())
            bar.hide()

    def minimumSizeHint(self) -> QSize:
        return QSize(200, min(370, self.screen().availableSize().height() // 2))

    def rate_of(self, column: Column) -> float:
        return self._rate

    def _shortest(self) -> float:
        return _FEWEST_SAMPLES / self._rate

    @property
    def seconds_shown(self) -> tuple[float, float]:
        opening = max(_OPENING_SECONDS, _OPENING_SAMPLES / self._rate)
        return self._window or (0.0, min(opening, self._duration()))

    def show_data(self, rate: float, columns: list[Column]) -> None:
        if rate != self._rate:
            self._rate, self._window = rate, None
        self.show_columns(columns)

    def show_columns(self, columns: list[Column]) -> None:
        self._recoloured.cache_clear()
        super().show_columns(columns)
        self._lay_out()

    def show_choices(self, component: int, removed: tuple[int, ...], may_tick: bool) -> None:
        if (component, removed, may_tick) != self._choices:
            if removed != self._choices[1] or not may_tick:
                self.removed = removed
            self._choices = (component, removed, may_tick)
            self.update()

    @property
    def _components(self) -> tuple[Lane, ...]:
        return self.columns[1].lanes if len(self.columns) > 1 else ()

    @property
    def _component(self) -> int:
        return min(self._choices[0], len(self._components) - 1)

    # Each column has a gutter with the names, the traces, and a scroll bar if they do not all fit.

    def _small_font(self) -> QFont:
        font = self.font()
        font.setPointSizeF(0.85 * font.pointSizeF())
        return font

    def _lay_out(self) -> None:
        width = QFontMetrics(self._small_font()).horizontalAdvance
        for index, column in enumerate(self.columns):
            widest = max(width(f"{lane.label}  {lane.remark}") for lane in column.lanes)
            self._gutters[index] = min(widest + 8, self.width() // 5) + index * (em(self) + 2)
        for index, bar in enumerate(self.scroll_bars):
            count = len(self.columns[index].lanes) if index < len(self.columns) else 0
            bar.setRange(0, max(count - self._rows_that_fit(), 0))
            bar.setPageStep(self._rows_that_fit())
            bar.setVisible(bar.maximum() > 0)
        for index, bar in enumerate(self.scroll_bars[: len(self.columns)]):
            area = self._column_rect(index)
            bar.setGeometry(area.right() + 2, area.top(), bar.sizeHint().width(), area.height())

    def _rows_that_fit(self) -> int:
        return max((self.height() - 2 * em(self) - 7) // (em(self) + 2), 1)

    def _column_rect(self, index: int) -> QRect:
        """Of the traces alone. They are equally wide in both columns, so that they line up in time."""
        count = max(len(self.columns), 1)
        bar = max((each.sizeHint().width() + 2) * (each.maximum() > 0) for each in self.scroll_bars)
        width = max((self.width() - sum(self._gutters[:count]) - _GAP * (count - 1)) // count - bar, 1)
        left = sum(self._gutters[: index + 1]) + index * (width + bar + _GAP)
        return QRect(left, em(self) + 4, width, self.height() - 2 * em(self) - 7)

    def _index_at(self, x: float) -> int:
        return int(len(self.columns) > 1 and x >= self._column_rect(1).left() - self._gutters[1])

    def _seconds_at(self, x: float) -> float:
        area, (start, stop) = self._column_rect(self._index_at(x)), self.seconds_shown
        return start + (stop - start) * min(max((x - area.left()) / area.width(), 0.0), 1.0)

    def lane_rects(self) -> Iterator[tuple[Column, Lane, QRect]]:
        for index, column in enumerate(self.columns):
            area, first = self._column_rect(index), self.scroll_bars[index].value()
            lanes = column.lanes[first : first + self._rows_that_fit()]
            for row, lane in enumerate(lanes):
                top, bottom = (area.top() + area.height() * each // len(lanes) for each in (row, row + 1))
                yield column, lane, QRect(area.left(), top, area.width(), max(bottom - top, 1))

    def _value(self, column: Column, lane: Lane, rect: QRect, point: QPoint, sample: int) -> str:
        share = f"\n\nIt has {lane.remark} of the variance." * (lane.key.column == "output")
        return f"Value: {shown(float(lane.signal[sample]))}{share}"

    def tick_rect(self, trace: QRect) -> QRect:
        """Where a click ticks the component that is drawn in `trace`."""
        return QRect(trace.left() - self._gutters[1], trace.top(), em(self) + 2, trace.height())

    def _paint(self, painter: QPainter) -> None:
        theme = theme_of(self)
        self._lay_out()
        painter.setFont(self._small_font())
        for column, lane, rect in self.lane_rects():
            is_component = lane.key.column == "output"
            row = rect.adjusted(-self._gutters[is_component], 0, 0, 0)
            if is_component and lane.key.index == self._component:
                painter.fillRect(row, QColor(theme.tint))
            elif lane.key.index % 2 == 0:
                painter.fillRect(row, faded(theme.window, 0.7))
            removed = is_component and lane.key.index + 1 in self.removed
            if lane.original:
                self._paint_signal(painter, column, self._recoloured(lane.original, _ORIGINAL, 1), rect)
            painter.setOpacity(0.6 if removed else 1)
            self._paint_signal(
                painter, column, lane if is_component else self._recoloured(lane, theme.text), rect
            )
            painter.setOpacity(1)
            if is_component:
                self._paint_tick(painter, self.tick_rect(rect), removed)
            left = self.tick_rect(rect).right() + 2 if is_component else row.left() + 2
            self._paint_names(painter, lane, QRect(left, rect.top(), rect.left() - left - 4, rect.height()))
        for index in range(len(self.columns)):
            self._paint_axis(painter, self._column_rect(index))
        painter.setFont(self.font())
        painter.setPen(QColor(theme.text))
        for index, column in enumerate(self.columns):
            area = self._column_rect(index).adjusted(-self._gutters[index], 0, 0, 0)
            title = self.fontMetrics().elidedText(column.title, Qt.TextElideMode.ElideRight, area.width())
            painter.drawText(QRect(area.left(), 0, area.width(), em(self) + 2), _LEFT, title)

    def _paint_names(self, painter: QPainter, lane: Lane, area: QRect) -> None:
        theme, metrics = theme_of(self), painter.fontMetrics()
        room = area.width() - metrics.horizontalAdvance(lane.remark) - 2
        painter.setPen(QColor(theme.text))
        painter.drawText(area, _LEFT, metrics.elidedText(lane.label, Qt.TextElideMode.ElideMiddle, room))
        painter.setPen(QColor(theme.dim))
        painter.drawText(area, _RIGHT, lane.remark)

    def _paint_tick(self, painter: QPainter, area: QRect, on: bool) -> None:
        theme, side = theme_of(self), 0.66 * em(self)
        box = QRectF(0, 0, side, side)
        box.moveCenter(QRectF(area).center())
        painter.setPen(QColor(theme.accent if on else theme.dim if self._choices[2] else theme.line))
        painter.setBrush(QColor(theme.accent if on else theme.base))
        painter.drawRoundedRect(box, 2, 2)
        if on:
            painter.setPen(QPen(QColor("white"), 1.6 * boldness(self)))
            mark = polygon((0.22 * side, 0.42 * side, 0.8 * side), (0.52 * side, 0.74 * side, 0.28 * side))
            painter.drawPolyline(mark.translated(box.topLeft()))

    def _toggle(self, index: int) -> None:
        if self._choices[2]:
            self.removed = tuple(sorted(set(self.removed) ^ {index + 1}))
            self.ticked.emit(self.removed)
            self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        index = self._index_at(event.position().x())
        if event.position().x() < self._column_rect(index).left():
            bar = self.scroll_bars[index]
            bar.setValue(bar.value() - round(event.angleDelta().y() / 120 * QApplication.wheelScrollLines()))
        elif self.columns:
            super().wheelEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        press, self._press = self._press, None
        if press and not press[2]:
            self._click(event.position())

    def _click(self, position: QPointF) -> None:
        for _, lane, rect in self.lane_rects():
            if lane.key.column == "output" and rect.united(self.tick_rect(rect)).contains(position.toPoint()):
                self.selected.emit(lane.key.index)
                if self.tick_rect(rect).contains(position.toPoint()):
                    self._toggle(lane.key.index)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        right, up = ARROWS.get(event.key(), (0, 0))
        if right:
            start, stop = self.seconds_shown
            self._move_window(start + right * (stop - start) / 2, stop - start)
        elif up and self._components:
            index, bar = min(max(self._component - up, 0), len(self._components) - 1), self.scroll_bars[1]
            bar.setValue(min(max(bar.value(), index + 1 - self._rows_that_fit()), index))
            self._choices = (index, *self._choices[1:])
            self.selected.emit(index)
            self.update()
        elif event.key() in ENTER:
            if self._components:
                self._toggle(self._component)
        else:
            super().keyPressEvent(event)


def _recoloured(lane: Lane, shade: str, layer: int = 0) -> Lane:
    return replace(lane, colour=shade, key=LaneKey(lane.key.column, lane.key.index, layer))
