"""Sources, mixtures and outputs as waveforms or spectrograms on one time axis. Click one to hear it."""

from collections.abc import Iterator

import numpy as np
from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QFocusEvent,
    QHelpEvent,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPen,
    QWheelEvent,
)

from bssworkbench.base.numbers import shown
from bssworkbench.experiment.run.transport import LaneKey
from bssworkbench.figures.lanes import Column, Lane
from bssworkbench.figures.spectrograms import LEVEL_LABEL, LEVELS_DB
from bssworkbench.gui.editors.controls import ARROWS, ENTER, Canvas, em, show_tip
from bssworkbench.gui.theme import boldness, icon, theme_of
from bssworkbench.gui.views.colour_bar import (
    colour_bar_width,
    colour_table,
    draw_colour_bar,
    indexed_image,
    round_ticks,
)

_GAP = 10
_SHORTEST_SECONDS = 0.002
_MEANINGS = {
    "source": "A true source, which the algorithm never sees.",
    "mixture": "What one microphone hears.",
    "output": "What the demixer makes of the mixtures. It is grey while it is still a blend.",
    "pinned": "An output of a pinned run.",
}
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter


def waveform(lane: Lane, start: int, stop: int, width: int, height: int) -> QImage:
    low, high = lane.envelope(start, stop, width)
    # Each column reaches the last, so that a steep line has no gaps.
    low[1:], high[1:] = np.minimum(low[1:], high[:-1]), np.maximum(high[1:], low[:-1])
    top, bottom = (
        np.rint((0.5 - 0.47 * edge.clip(-2, 2)) * (height - 1)).astype(np.int16) for edge in (high, low)
    )
    rows = np.arange(height, dtype=np.int16)[:, None]
    return indexed_image((rows >= top) & (rows <= bottom), [0, QColor(lane.colour).rgba()])


def spectrogram(lane: Lane, start: int, stop: int, width: int, height: int) -> QImage:
    level = lane.spectrogram(start, stop, min(width, 500), 512 if height > 80 else 256)[::-1]
    shares = (level - LEVELS_DB[0]) / (LEVELS_DB[1] - LEVELS_DB[0])
    return indexed_image((255 * shares).clip(0, 255), colour_table("magma"))


class LanesView(Canvas):
    clicked = Signal(object, int, object)  # the lane, its sample rate, and where to start if the user said

    def __init__(self) -> None:
        super().__init__(
            "Signals",
            "Click a signal to hear it, and again to stop. Shift+click plays from there.\n"
            "The wheel zooms; drag to pan. Keys: arrows choose, Enter plays, + and − zoom.",
        )
        self.columns: list[Column] = []
        self.spectrograms = False
        self._window: tuple[float, float] | None = None  # in seconds; None shows everything
        self._hearing: tuple[LaneKey | None, bool, float | None] = (None, False, None)
        self._focus, self._by_keys = (0, 0), False
        self._press: tuple[QPointF, tuple[float, float], bool] | None = None  # where, the window, moved
        self._images: dict[LaneKey, tuple[tuple, QImage]] = {}
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def minimumSizeHint(self) -> QSize:
        return QSize(200, 6 * em(self))

    def show_columns(self, columns: list[Column]) -> None:
        if columns != self.columns:
            duration = self._duration()
            self.columns = columns
            self._window = self._window if self._duration() == duration else None
            keys = {lane.key for column in columns for lane in column.lanes}
            self._images = {key: image for key, image in self._images.items() if key in keys}
            self.update()

    def show_hearing(self, key: LaneKey | None, sounding: bool, playhead: float | None) -> None:
        if (key, sounding, playhead) != self._hearing:
            self._hearing = (key, sounding, playhead)
            self.update()

    def show_spectrograms(self, on: bool) -> None:
        self.spectrograms = on
        self.update()

    def lane_for(self, key: LaneKey | None) -> tuple[Lane, int] | None:
        lanes = ((lane, column.sample_rate) for column in self.columns for lane in column.lanes)
        return next((each for each in lanes if each[0].key == key), None)

    def _duration(self) -> float:
        return max((len(each.lanes[0].signal) / self.rate_of(each) for each in self.columns), default=1.0)

    def rate_of(self, column: Column) -> float:
        return column.sample_rate

    def _shortest(self) -> float:
        """The fewest seconds that zooming may show."""
        return _SHORTEST_SECONDS

    @property
    def seconds_shown(self) -> tuple[float, float]:
        return self._window or (0.0, self._duration())

    def _is_roomy(self, column: Column) -> bool:
        """Whether each lane has the height for its name above it. If not, its number goes beside it."""
        return (self.height() - 2 * em(self)) / len(column.lanes) >= 2.3 * em(self)

    def _gutter(self) -> int:
        """Left of each column, for frequencies or the lanes' numbers."""
        if not all(map(self._is_roomy, self.columns)):
            return round(0.9 * em(self))
        return round(1.15 * em(self)) * self.spectrograms

    def _column_rect(self, index: int) -> QRect:
        across = self.width() - (colour_bar_width(self) + 6) * self.spectrograms
        width, gutter = (across + _GAP) // max(1, len(self.columns)), self._gutter()
        return QRect(
            index * width + gutter,
            em(self) + 4,
            max(width - _GAP - gutter, 1),
            self.height() - 2 * em(self) - 7,
        )

    def _name_height(self, column: Column) -> int:
        return round(0.85 * em(self)) * self._is_roomy(column)

    def lane_rects(self) -> Iterator[tuple[Column, Lane, QRect]]:
        """Each includes the line with its name."""
        for index, column in enumerate(self.columns):
            area, count = self._column_rect(index), len(column.lanes)
            for row, lane in enumerate(column.lanes):
                top, bottom = (area.top() + area.height() * each // count for each in (row, row + 1))
                height = max(1, bottom - top - (3 if count < 7 else 1))
                yield column, lane, QRect(area.left(), top, area.width(), height)

    def _x(self, seconds: float, rect: QRect) -> float:
        start, stop = self.seconds_shown
        return rect.left() + rect.width() * (seconds - start) / (stop - start)

    def _paint(self, painter: QPainter) -> None:
        theme, (chosen, sounding, playhead) = theme_of(self), self._hearing
        small = self.font()
        small.setPointSizeF(0.85 * small.pointSizeF())
        painter.setFont(small)
        focused = self._focused() if self.hasFocus() and self._by_keys else None
        for column, lane, rect in self.lane_rects():
            painter.fillRect(rect, QColor(theme.tint if lane.key == chosen else theme.window))
            picture = rect.adjusted(0, self._name_height(column), 0, 0)
            self._paint_signal(painter, column, lane, picture)
            self._paint_label(painter, column, lane, rect, sounding and lane.key == chosen)
            if self.spectrograms and self._is_roomy(column):
                self._paint_frequencies(painter, column, picture)
            if playhead is not None and rect.left() <= (x := self._x(playhead, rect)) <= rect.right():
                self._paint_playhead(painter, x, picture)
            if lane.key == chosen or (focused and lane is focused[0]):
                style = Qt.PenStyle.SolidLine if lane.key == chosen else Qt.PenStyle.DashLine
                painter.setPen(QPen(QColor(theme.accent), 1.5 * boldness(self), style))
                painter.drawRect(QRectF(rect).adjusted(0.75, 0.75, -0.75, -0.75))
        for index, column in enumerate(self.columns):
            area = self._column_rect(index)
            self._paint_axis(painter, area)
            painter.save()
            painter.setFont(self.font())
            painter.setPen(QColor(theme.text))
            title = f"{column.title} (kHz)" if self.spectrograms and self._is_roomy(column) else column.title
            title = self.fontMetrics().elidedText(title, Qt.TextElideMode.ElideRight, area.width())
            painter.drawText(QRect(area.left(), 0, area.width(), em(self) + 2), _LEFT, title)
            painter.restore()
        if self.spectrograms and self.columns:
            area, width = self._column_rect(0), colour_bar_width(self)
            beside = QRectF(self.width() - width, area.top(), width, area.height() - 3)
            draw_colour_bar(painter, self, beside, "magma", LEVELS_DB, LEVEL_LABEL)

    def _paint_playhead(self, painter: QPainter, x: float, rect: QRect) -> None:
        """A line with a contrasting edge, so that it shows on any colour."""
        theme = theme_of(self)
        edge, core = ("black", "white") if self.spectrograms else (theme.base, theme.text)
        for shade, width in ((edge, 4), (core, 2)):
            painter.fillRect(
                QRectF(x - width * boldness(self) / 2, rect.top(), width * boldness(self), rect.height()),
                QColor(shade),
            )

    def _paint_frequencies(self, painter: QPainter, column: Column, rect: QRect) -> None:
        """In kHz."""
        highest, unit, right = column.sample_rate / 2000, em(self), Qt.AlignmentFlag.AlignRight
        painter.setPen(QColor(theme_of(self).dim))
        for tick in round_ticks(0, highest, max(rect.height() / (1.5 * unit), 1)):
            y = rect.bottom() - (rect.height() - 1) * tick / highest
            top = min(max(y - 0.4 * unit, rect.top() - 0.2 * unit), rect.bottom() - 0.7 * unit)
            painter.drawLine(QPointF(rect.left() - 3, y), QPointF(rect.left(), y))
            painter.drawText(QRectF(rect.left() - 2 * unit - 4, top, 2 * unit, unit), right, f"{tick:g}")

    def _paint_signal(self, painter: QPainter, column: Column, lane: Lane, rect: QRect) -> None:
        start, stop = (round(seconds * self.rate_of(column)) for seconds in self.seconds_shown)
        end = min(stop, len(lane.signal), stop if column.filled is None else column.filled)
        width = round(rect.width() * (end - start) / max(1, stop - start))
        if width < 1 or end - start < 2:
            return
        ratio = self.devicePixelRatioF()
        size = (round(width * ratio), round(rect.height() * ratio))
        key = (lane, start, end, size, self.spectrograms)
        if self._images.get(lane.key, (None,))[0] != key:
            draw = spectrogram if self.spectrograms else waveform
            self._images[lane.key] = (key, draw(lane, start, end, *size))
        painter.drawImage(QRect(rect.left(), rect.top(), width, rect.height()), self._images[lane.key][1])

    def _paint_label(
        self, painter: QPainter, column: Column, lane: Lane, rect: QRect, sounding: bool
    ) -> None:
        theme, height = theme_of(self), self._name_height(column)
        if height:
            box = QRect(rect.left() + 4, rect.top() + 1, rect.width() - height - 10, height)
            text = painter.fontMetrics().elidedText(lane.label, Qt.TextElideMode.ElideRight, box.width())
            badge = QRect(rect.right() - height - 3, rect.top(), height + 4, height)
        else:
            box, text = (
                QRect(rect.left() - self._gutter(), rect.top(), self._gutter(), rect.height()),
                str(lane.key.index + 1),
            )
            badge = box
        painter.setPen(QColor(theme.text))
        painter.drawText(box, _LEFT, text)
        if sounding:
            painter.fillRect(badge, QColor(theme.accent))
            icon("speaker", "white").paint(painter, badge)

    def _paint_axis(self, painter: QPainter, area: QRect) -> None:
        start, stop = self.seconds_shown
        most = area.width() / (max(3.2, 0.55 * len(f"{stop:.0f} s")) * em(self))
        painter.setPen(QColor(theme_of(self).dim))
        for tick in round_ticks(start, stop, most):
            x, text = round(self._x(tick, area)), f"{abs(tick):.8g} s"
            if x + painter.fontMetrics().horizontalAdvance(text) + 3 <= area.right():
                painter.drawLine(QPointF(x + 0.5, area.bottom()), QPointF(x + 0.5, area.bottom() + 6))
                painter.drawText(QRect(x + 3, area.bottom() + 2, 8 * em(self), em(self)), _LEFT, text)

    def _focused(self) -> tuple[Lane, int] | None:
        if not self.columns:
            return None
        column = self.columns[self._focus[0] % len(self.columns)]
        return column.lanes[self._focus[1] % len(column.lanes)], column.sample_rate

    def _seconds_at(self, x: float) -> float:
        start, stop = self.seconds_shown
        first = self._column_rect(0)
        into_column = x % (first.width() + first.left() + _GAP) - first.left()
        return start + (stop - start) * min(max(into_column / first.width(), 0.0), 1.0)

    def _reading(self, point: QPoint) -> str:
        for column, lane, rect in self.lane_rects():
            seconds = self._seconds_at(point.x())
            sample = round(seconds * self.rate_of(column))
            if rect.contains(point) and sample < len(lane.signal):
                return f"{lane.label}, at {seconds:.3f} s\n{self._value(column, lane, rect, point, sample)}"
        return ""

    def _value(self, column: Column, lane: Lane, rect: QRect, point: QPoint, sample: int) -> str:
        value = f"Amplitude: {shown(float(lane.signal[sample]))}"
        if self.spectrograms:
            share = min((rect.bottom() - point.y()) / max(rect.height() - self._name_height(column), 1), 1)
            level = lane.spectrogram(sample, sample + 1, 1, 512)[round(256 * share), 0]
            value = f"{share * column.sample_rate / 2:,.0f} Hz: {level:.0f} dB from the signal's peak"
        return f"{value}\n\n{_MEANINGS[lane.key.column]} Click to hear it; the wheel zooms."

    def event(self, event: QEvent) -> bool:
        if (
            event.type() == QEvent.Type.ToolTip
            and isinstance(event, QHelpEvent)
            and (text := self._reading(event.pos()))
        ):
            show_tip(self, event.pos(), text)
            return True
        return super().event(event)

    def _move_window(self, start: float, length: float) -> None:
        length = min(max(length, self._shortest()), self._duration())
        start = min(max(start, 0.0), self._duration() - length)
        self._window = (start, start + length)
        self.update()

    def _zoom(self, factor: float, about: float) -> None:
        start, stop = self.seconds_shown
        factor = max(factor, self._shortest() / (stop - start))
        self._move_window(about - (about - start) * factor, (stop - start) * factor)

    def focusInEvent(self, event: QFocusEvent) -> None:
        self._by_keys = event.reason() in (Qt.FocusReason.TabFocusReason, Qt.FocusReason.BacktabFocusReason)
        super().focusInEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        self._zoom(0.8 ** (event.angleDelta().y() / 120), self._seconds_at(event.position().x()))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._press = (event.position(), self.seconds_shown, False)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._press and self.columns:
            origin, (start, stop), moved = self._press
            shift = origin.x() - event.position().x()
            if moved or abs(shift) > em(self) / 2:
                self._press = (origin, (start, stop), True)
                self._move_window(start + (stop - start) * shift / self._column_rect(0).width(), stop - start)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        press, self._press = self._press, None
        for column, lane, rect in self.lane_rects():
            if press and not press[2] and rect.contains(event.position().toPoint()):
                self._focus = (self.columns.index(column), lane.key.index)
                from_here = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
                self.clicked.emit(
                    lane, column.sample_rate, self._seconds_at(event.position().x()) if from_here else None
                )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ARROWS:
            right, up = ARROWS[event.key()]
            self._focus = (self._focus[0] + right, self._focus[1] - up)
            self._by_keys = True
            self.update()
        elif event.key() in ENTER and (focused := self._focused()):
            self.clicked.emit(*focused, None)
        elif event.text() in ("+", "=", "-"):
            self._zoom(2 if event.text() == "-" else 0.5, sum(self.seconds_shown) / 2)
        else:
            super().keyPressEvent(event)
