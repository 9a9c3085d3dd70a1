"""Editing a matrix of sparse FIR filters, drawn as stems: all in miniature, and one large enough to drag."""

import math

from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPen
from PySide6.QtWidgets import QSizePolicy

from bssworkbench.base.colours import colour
from bssworkbench.base.errors import InputError
from bssworkbench.gui.editors.base import Editor, Throttle, row, stack
from bssworkbench.gui.editors.controls import (
    ARROWS,
    CENTRED,
    ENTER,
    Button,
    Canvas,
    Label,
    draw_panel,
    em,
    ink,
    scale_font,
)
from bssworkbench.gui.editors.fields import NumberField
from bssworkbench.gui.editors.grid import Grid
from bssworkbench.mixing.filters import FirMixing, Paths

Taps = dict[int, float]  # lag to gain
Extent = tuple[int, float]  # the largest lag and gain that an axis shows


def extent(paths: Paths) -> Extent:
    """Axes that hold every filter, with room to drag further."""
    lag = max(lag for taps in paths.values() for lag in taps)
    gain = max(abs(gain) for taps in paths.values() for gain in taps.values())
    step = 10 ** max(1, len(str(lag)) - 1)
    return step * (int(1.1 * lag) // step + 1), 1.2 * math.ceil(gain)


def _place(area: QRectF, axes: Extent, lag: float, gain: float) -> QPointF:
    return QPointF(
        area.left() + area.width() * lag / axes[0], area.center().y() - area.height() * gain / axes[1] / 2
    )


def _stems(area: QRectF, axes: Extent, taps: Taps) -> list[QLineF]:
    return [QLineF(_place(area, axes, lag, 0), _place(area, axes, lag, gain)) for lag, gain in taps.items()]


class FilterGrid(Grid):
    def __init__(self) -> None:
        super().__init__("Filters", "The filter from each source s to each microphone x. Choose one to edit.")
        self._paths: Paths = {}
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def show_paths(self, paths: Paths, order: int) -> None:
        self._paths = paths
        self._set_order(order)

    def _row_height(self) -> float:
        return max(1.3, 4.6 / self.order)

    def _paint_cells(self, painter: QPainter) -> None:
        if not self._paths:
            return
        axes = extent(self._paths)
        for (microphone, source), taps in self._paths.items():
            area = self.cell_rect((microphone - 1, source - 1)).adjusted(4, 0, -2, 0)
            painter.setPen(QPen(ink(self, 0.2), 1))
            painter.drawLine(_place(area, axes, 0, 0), _place(area, axes, axes[0], 0))
            painter.setPen(QPen(QColor(colour(source - 1)), 2))
            painter.drawLines(_stems(area, axes, taps))


class TapPlot(Canvas):
    """Its owner says which tap is current; it asks for changes by signal."""

    picked = Signal(int)  # a lag
    moved = Signal(int, float)  # the current tap's new lag and gain
    added = Signal(int, float)
    removed = Signal()

    def __init__(self) -> None:
        super().__init__(
            "Taps",
            "Drag a tap to change its lag and gain. Double-click to add one; right-click one to remove it.\n"
            "Keys: Enter chooses the next tap, the arrows move it, and Delete removes it.",
        )
        self._taps: Taps = {}
        self._current: int | None = None
        self._source = 0
        self._axes: Extent = (10, 1.2)
        self._wanted_axes = self._axes
        self._grip: QPointF | None = None  # from the pointer to the tap that it holds
        self.dragged: tuple[int, float] | None = None
        self._throttle = Throttle(self)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def show_taps(self, taps: Taps, current: int | None, source: int, axes: Extent) -> None:
        self._taps, self._current, self._source, self._wanted_axes = taps, current, source, axes
        if self._grip is None:
            self._axes = axes
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(12 * em(self), 7 * em(self))

    def place(self, lag: float, gain: float) -> QPointF:
        return _place(self._area(), self._axes, lag, gain)

    def _area(self) -> QRectF:
        unit = em(self)
        return QRectF(self.rect()).adjusted(1.7 * unit, 0.2 * unit, -0.8 * unit, -1.1 * unit)

    def _tap_for(self, point: QPointF) -> tuple[int, float]:
        area, (lags, gains) = self._area(), self._axes
        lag = round(lags * (point.x() - area.left()) / area.width())
        gain = round(2 * gains * (area.center().y() - point.y()) / area.height(), 2)
        return min(max(lag, 0), lags), min(max(gain, -gains), gains)

    def _nearest(self, point: QPointF) -> int | None:
        """The tap whose stem or head is under the pointer."""

        def distance(lag: int) -> float:
            head, foot = self.place(lag, self._taps[lag]), self.place(lag, 0)
            low, high = sorted((head.y(), foot.y()))
            return math.hypot(point.x() - head.x(), max(low - point.y(), point.y() - high, 0))

        lag = min(self._taps, key=distance, default=None)
        return lag if lag is not None and distance(lag) <= 0.5 * em(self) else None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (lag := self._nearest(event.position())) is None:
            return
        self.picked.emit(lag)
        if event.button() == Qt.MouseButton.RightButton:
            self.removed.emit()
        else:
            self._grip = self.place(lag, self._taps[lag]) - event.position()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._grip is not None:
            lag, gain = self._tap_for(event.position() + self._grip)
            if lag == self._current or lag not in self._taps:
                self.dragged = (lag, gain)
                self.update()
                self._throttle.request(lambda: self.moved.emit(lag, gain))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        tap, self.dragged, self._grip = self.dragged, None, None
        self._throttle.stop()
        self._axes = self._wanted_axes
        self.update()
        if tap:
            self.moved.emit(*tap)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and self._nearest(event.position()) is None:
            self.added.emit(*self._tap_for(event.position()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self._current is None:
            super().keyPressEvent(event)
        elif event.key() in ENTER:
            self.picked.emit(min((lag for lag in self._taps if lag > self._current), default=min(self._taps)))
        elif event.key() in ARROWS:
            right, up = ARROWS[event.key()]
            self.moved.emit(max(self._current + right, 0), round(self._taps[self._current] + 0.05 * up, 9))
        elif event.key() in (Qt.Key.Key_Delete, Qt.Key.Key_Backspace):
            self.removed.emit()
        else:
            super().keyPressEvent(event)

    def _paint(self, painter: QPainter) -> None:
        draw_panel(painter, self, QRectF(self.rect()))
        self._paint_axes(painter)
        taps, current = self._taps, self._current
        if self.dragged:
            taps = {lag: gain for lag, gain in taps.items() if lag != current} | dict([self.dragged])
            current = self.dragged[0]
        stems, radius = _stems(self._area(), self._axes, taps), 0.22 * em(self)
        painter.setPen(QPen(QColor(colour(self._source)), 2))
        painter.setBrush(QColor(colour(self._source)))
        painter.drawLines(stems)
        for stem in stems[:: 1 + len(stems) // 200]:
            painter.drawEllipse(stem.p2(), radius, radius)
        if current is not None:
            painter.setPen(QPen(ink(self), 1.5))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawEllipse(self.place(current, taps[current]), 2 * radius, 2 * radius)

    def _paint_axes(self, painter: QPainter) -> None:
        area, unit, (lags, gains) = self._area(), em(self), self._axes
        scale_font(painter, self, 0.8)
        for gain in (-round(gains / 1.2), 0, round(gains / 1.2)):
            left = self.place(0, gain)
            painter.setPen(QPen(ink(self, 0.12 if gain else 0.4), 1))
            painter.drawLine(left, self.place(lags, gain))
            painter.setPen(ink(self, 0.7))
            painter.drawText(
                QRectF(0, left.y() - unit / 2, 1.3 * unit, unit), CENTRED, f"{gain}".replace("-", "−")
            )
        below = QRectF(area.left() - 0.2 * unit, area.bottom(), area.width() + 0.6 * unit, unit)
        painter.drawText(below, Qt.AlignmentFlag.AlignLeft, "0")
        painter.drawText(below, Qt.AlignmentFlag.AlignHCenter, "lag (samples)")
        painter.drawText(below, Qt.AlignmentFlag.AlignRight, str(lags))


class FirEditor(Editor):
    def __init__(self) -> None:
        super().__init__()
        self._lag: int | None = 0  # the current tap
        self.filters = FilterGrid()
        self.plot = TapPlot()
        self.lag = NumberField("Lag", "The chosen tap's delay, in samples.", step=1)
        self.gain = NumberField("Gain", "The chosen tap's gain.", step=0.05)
        self.add = Button("+", "Add a tap after the last.", "Add a tap", small=True)
        self.remove = Button("×", "Remove the chosen tap.", "Remove the tap", small=True)
        self.set_1 = Button("Set I", "Der's first test set, for two sources: three echoes far apart.")
        self.set_2 = Button("Set II", "Der's second test set, for two sources: eight adjacent taps.")
        fields = (Label("Lag"), self.lag, Label("Gain"), self.gain)
        tap = row(*fields, self.add, self.remove, stretch=[self.lag, self.gain])
        stack(self._layout, self.filters, self.plot, tap, row(self.set_1, self.set_2))
        self._sets = {"set-1": self.set_1, "set-2": self.set_2}

        self.filters.chosen.connect(self._display)
        self.plot.picked.connect(self._pick)
        self.plot.moved.connect(self._move)
        self.plot.added.connect(self._add)
        self.plot.removed.connect(self._remove)
        self.lag.entered.connect(self._enter_lag)
        self.gain.entered.connect(self._enter_gain)
        self.lag.rejected.connect(self._reject)
        self.gain.rejected.connect(self._reject)
        self.add.clicked.connect(lambda: self._add(max(self._taps(), default=-5) + 5, 0.2))
        self.remove.clicked.connect(self._remove)
        for name, button in self._sets.items():
            button.setCheckable(True)
            button.clicked.connect(lambda _=False, name=name: self._change(filters=name))

    def _path(self) -> tuple[int, int]:
        """The chosen filter's microphone and source, from 1."""
        microphone, source = self.filters.current
        return microphone + 1, source + 1

    def _taps(self) -> Taps:
        return self.value.paths().get(self._path(), {})

    def _other_taps(self) -> Taps:
        return {lag: gain for lag, gain in self._taps().items() if lag != self._lag}

    def _display(self) -> None:
        paths = self.value.paths()
        self.filters.show_paths(paths, self.value.n_sources)
        taps = self._taps()
        self._lag = min(taps, key=lambda lag: abs(lag - (self._lag or 0)), default=None)
        self.plot.show_taps(taps, self._lag, self.filters.current[1], extent(paths))
        self.lag.show_number(self._lag)
        self.gain.show_number(None if self._lag is None else taps[self._lag])
        for control in (self.lag, self.gain, self.remove):
            control.setEnabled(bool(taps))
        for name, button in self._sets.items():
            button.setChecked(self.value.filters == name)
            button.setEnabled(self.value.n_sources == 2)

    def _with_taps(self, taps: Taps) -> FirMixing:
        if taps == self._taps():
            return self.value
        return FirMixing.from_paths(self.value.paths() | {self._path(): taps})

    def _put(self, others: Taps, lag: int, gain: float) -> None:
        def make() -> FirMixing:
            if lag in others:
                raise InputError(f"this filter has a tap at lag {lag} already")
            mixing = self._with_taps(others | {lag: gain})
            self._lag = lag
            return mixing

        self._propose(make, quiet=self.plot.dragged is not None)

    def _pick(self, lag: int) -> None:
        self._lag = lag
        self._display()

    def _move(self, lag: int, gain: float) -> None:
        self._put(self._other_taps(), lag, gain)

    def _add(self, lag: int, gain: float) -> None:
        self._put(self._taps(), lag, gain)

    def _remove(self) -> None:
        self._propose(lambda: self._with_taps(self._other_taps()))

    def _enter_lag(self, lag: int) -> None:
        if self._lag is not None:
            self._move(lag, self._taps()[self._lag])

    def _enter_gain(self, gain: float) -> None:
        if self._lag is not None:
            self._move(self._lag, gain)
