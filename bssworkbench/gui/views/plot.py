"""Draws any Figure, live. Items are reused, and lines that look alike are drawn as one."""

import html
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QMarginsF, QPointF, QRect, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QColor,
    QFontMetrics,
    QHelpEvent,
    QMouseEvent,
    QPainter,
    QPainterPath,
    QPen,
    QResizeEvent,
)
from PySide6.QtWidgets import QApplication, QGraphicsPathItem, QToolTip

from bssworkbench.base.colours import NEUTRAL
from bssworkbench.figures.model import Figure, Handle, Series, Ticks, layers, limits, on_axes
from bssworkbench.figures.reading import Reading, reading_at
from bssworkbench.gui.editors.base import Throttle
from bssworkbench.gui.editors.controls import CENTRED, em, faded, scale_font, show_tip, square
from bssworkbench.gui.theme import boldness, theme_of
from bssworkbench.gui.views.colour_bar import colour_bar_width, draw_colour_bar

# style: (width, opacity, depth)
_LOOKS = {
    "line": (2.0, 1.0, 3), "dashed": (2.0, 1.0, 3), "thin": (1.0, 1.0, 2), "faint": (1.0, 0.4, 1),
    "dots": (2.0, 0.55, 0), "markers": (1.0, 0.85, 4), "band": (0.0, 0.22, 0), "squares": (2.0, 1.0, 2),
    "dotted": (2.0, 1.0, 1),
}  # fmt: skip
_DASHES = {"dashed": Qt.PenStyle.DashLine, "dotted": Qt.PenStyle.DotLine}
_SMOOTH_POINTS = 4_000  # past this many, antialiasing costs too much
_FAR = 1e7  # spans of the view, past which Qt's painter overflows


class FigurePlot(pg.PlotWidget):
    """Drag to pan and use the wheel to zoom; a double click goes back to fitting the data."""

    edited = Signal(object)  # changes of settings, from dragging a handle
    start_chosen = Signal(object)  # the same from a click, after which the run should go
    output_grabbed = Signal(int)  # the one that a drag is about to change

    def __init__(self) -> None:
        self.figure: Figure | None = None
        self._read_point: tuple[float, float] | None = None  # on the curve that the tooltip is about
        super().__init__(enableMenu=False, background=None)
        self._items: dict[tuple, Any] = {}
        self._marks: list[pg.InfiniteLine] = []
        self._shown: dict[str, object] = {}  # what is set already, since setting it again costs a repaint
        self._zoomed = False
        self._dragged: tuple[Handle, QPointF] | None = None  # as it was when grabbed, and where
        self._pressed: QPointF | None = None
        self._throttle = Throttle(self)
        self._click = QTimer(self, singleShot=True)  # waits, if a second click may follow to undo the zoom
        self._click.timeout.connect(lambda: self.start_chosen.emit(self._clicked))
        self._clicked: dict[str, Any] = {}
        self._box = self.getPlotItem().getViewBox()
        self._image = pg.ImageItem(axisOrder="row-major")
        self._image.setZValue(-5)
        self._box.addItem(self._image)
        self._box.disableAutoRange()
        self._box.sigRangeChangedManually.connect(self._stop_fitting)
        for side in ("left", "bottom"):
            self.getAxis(side).enableAutoSIPrefix(False)  # after a label is set, this would rescale ticks
        self.getPlotItem().hideButtons()
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumSize(120, 90)

    def show_figure(self, figure: Figure) -> None:
        self.figure = figure
        axes = (figure.title, figure.x_label, figure.y_label, figure.x_ticks, figure.y_ticks)
        if self._is_new("axes", axes):
            self._zoomed = False
            self._label_axes(figure)
        above = em(self) if figure.marks else em(self) // 2
        beside = colour_bar_width(self) + 6 if figure.image and not figure.image.is_picture else 10
        if self._is_new("margins", (above, beside)):
            self.getPlotItem().layout.setContentsMargins(1, above, beside, 1)
        self._fit(figure)
        self._draw_series([on_axes(series, figure) for series in layers(figure)])
        if self._is_new("foreground", (figure.marks, figure.image, figure.handles)):
            self.viewport().update()
        self._draw_marks(figure)
        if self._is_new("image", figure.image):
            self._image.setVisible(figure.image is not None)
            if image := figure.image:
                (left, right), (bottom, top) = image.x_range, image.y_range
                self._image.setColorMap(image.colours)
                self._image.setImage(
                    image.values, levels=image.levels, rect=(left, bottom, right - left, top - bottom)
                )

    def _is_new(self, name: str, value: object) -> bool:
        is_new = name not in self._shown or self._shown[name] != value
        self._shown[name] = value
        return is_new

    def _label_axes(self, figure: Figure) -> None:
        theme = theme_of(self)
        self.setBackground(theme.base)
        self._box.setAspectLocked(figure.square)
        for side, ticks in (("bottom", figure.x_ticks), ("left", figure.y_ticks)):
            axis = self.getAxis(side)
            axis.setStyle(tickFont=self.font(), maxTickLevel=0, tickLength=0 if ticks else -3)
            axis.setStyle(hideOverlappingLabels=False)
            axis.setPen(theme.base if ticks else theme.line)
            axis.setTextPen(theme.dim)
            axis.setTicks([list(ticks)] if ticks else None)
            axis.setGrid(False if ticks or figure.image else 110)
        two_lines = any("\n" in text for _, text in figure.x_ticks or ())  # which would touch the label
        self.getAxis("bottom").setHeight(3.6 * self.fontMetrics().height() if two_lines else None)
        self._shown.pop("range", None)
        self._name_axes(figure)

    def _name_axes(self, figure: Figure) -> None:
        """A label that is longer than its side is set smaller, and then cut short."""
        sides = (
            ("bottom", figure.x_label, self.width() - 3 * em(self)),
            ("left", figure.y_label, self.height() - 2 * em(self)),
        )
        for side, label, room in sides:
            axis, font = self.getAxis(side), self.font()
            font.setPointSizeF(
                font.pointSizeF()
                * np.clip(0.96 * room / max(self.fontMetrics().horizontalAdvance(label), 1), 0.7, 1)
            )
            text = QFontMetrics(font).elidedText(label, Qt.TextElideMode.ElideMiddle, room)
            axis.setLabel(html.escape(text), color=theme_of(self).dim)
            axis.label.setFont(font)
            axis.resizeEvent()  # centres the label

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if event is not None and self.figure:
            self._name_axes(self.figure)

    def _fit(self, figure: Figure) -> None:
        x, y = limits(figure)
        if not (self._zoomed or self._dragged) and self._is_new("range", (x, y, figure.log_x, figure.log_y)):
            for side, log, ends in (("bottom", figure.log_x, x), ("left", figure.log_y, y)):
                long_labels = side == "bottom" and max(map(abs, ends)) >= 10_000
                self.getAxis(side).setTickDensity((0.9 if long_labels else 1.7) / boldness(self) ** 0.7)
                if log:
                    own = figure.x_ticks if side == "bottom" else figure.y_ticks
                    ticks = [(float(np.log10(value)), text) for value, text in own or ()]
                    self.getAxis(side).setTicks([ticks or _decades(*ends)])
            self._box.setRange(xRange=x, yRange=y, padding=0 if figure.image else 0.025)

    def _draw_series(self, lines: list[Series]) -> None:
        alike: dict[tuple, list[Series]] = {}
        for index, line in enumerate(lines):
            hollow = line.style == "squares" and line.extra is not None and bool(line.extra[0] < 0)
            key: tuple = (line.style, line.colour, index if line.style == "band" else hollow)
            alike.setdefault(key, []).append(line)
        smooth = sum(len(line.x) for line in lines if line.style != "dots") <= _SMOOTH_POINTS
        for key in self._items.keys() - alike.keys():
            self._box.removeItem(self._items.pop(key))
        for key, group in alike.items():
            if key not in self._items:
                self._items[key] = self._new_item(*key)
            item, style = self._items[key], key[0]
            if style in ("band", "squares"):
                item.setPath(_outline(group))
                continue
            x = np.concatenate([np.append(line.x, np.nan) for line in group])
            y = np.concatenate([np.append(line.y, np.nan) for line in group])
            known = np.isfinite(x) & np.isfinite(y)
            low, high = self._box.viewRange()[1]
            y = y.clip(low - _FAR * (high - low), high + _FAR * (high - low))
            if style == "markers":
                item.setData(x[known], y[known])
            elif style == "dots":
                item.setData(np.add.outer(x[known], [0, 1e-3]).ravel(), y[known].repeat(2), connect="pairs")
            else:
                item.setData(x, y, connect="finite", antialias=smooth)

    def _new_item(self, style: str, shade: str, hollow: bool) -> pg.GraphicsObject | QGraphicsPathItem:
        width, opacity, depth = _LOOKS[style]
        if style == "faint":  # it stays one device pixel wide, for speed, so finer pixels need more ink
            opacity = min(opacity * self.devicePixelRatioF(), 0.7)
        colour, bold = faded(shade, opacity), boldness(self)
        pixels = bold * (1 if style == "faint" else self.devicePixelRatioF())  # pens are in device pixels
        pen = pg.mkPen(colour, width=round(width * pixels), style=_DASHES.get(style))
        if style in _DASHES:  # square caps would fill the gaps, and make dots look like dashes
            pen.setCapStyle(Qt.PenCapStyle.FlatCap)
        if style in ("band", "squares"):
            item = QGraphicsPathItem()
            item.setPen(pen if style == "squares" and hollow else pg.mkPen(None))
            item.setBrush(pg.mkBrush(None if style == "squares" and hollow else colour))
        elif style == "markers":
            item = pg.ScatterPlotItem(
                size=9 * bold, brush=colour, pen=pg.mkPen(theme_of(self).base), antialias=True
            )
        else:
            item = pg.PlotCurveItem(pen=pen)
            # Qt strokes a thick path in quadratic time, and separate segments in linear time.
            item.setSegmentedLineMode("on" if pen.width() > 1 and style not in _DASHES else "off")
        item.setZValue(depth - 1.5 * (shade == NEUTRAL and depth == 3))  # a reference goes under thin lines
        self._box.addItem(item, ignoreBounds=True)
        return item

    def _draw_marks(self, figure: Figure) -> None:
        marks: Ticks = figure.marks + (() if figure.cursor is None else ((figure.cursor, ""),))
        if not self._is_new("marks", marks):
            return
        theme = theme_of(self)
        labelled, cursor = (
            pg.mkPen(theme.dim, width=self.devicePixelRatioF(), style=Qt.PenStyle.DotLine),
            pg.mkPen(theme.accent, width=2 * self.devicePixelRatioF()),
        )
        while len(self._marks) < len(marks):
            self._marks.append(pg.InfiniteLine())
            self._box.addItem(self._marks[-1], ignoreBounds=True)
        for index, line in enumerate(self._marks):
            line.setVisible(index < len(marks))
            if index < len(marks):
                position, label = marks[index]
                line.setPos(position)
                line.setPen(labelled if label else cursor)

    # Painted over the plot, in pixels: the marks' labels, the colour bar and the handles.

    def pixel_of(self, x: float, y: float) -> QPointF:
        return self._box.mapViewToScene(QPointF(x, y))

    def _point_at(self, pixel: QPointF) -> tuple[float, float]:
        """On the axes, and no further out than they go."""
        point, (across, up) = self._box.mapSceneToView(pixel), self._box.viewRange()
        return float(np.clip(point.x(), *across)), float(np.clip(point.y(), *up))

    def drawForeground(self, painter: QPainter, _rect: QRectF | QRect) -> None:
        if (figure := self.figure) is None:
            return
        theme, area = theme_of(self), self._box.sceneBoundingRect()
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        scale_font(painter, self, 0.85)
        painter.setPen(QColor(theme.dim))
        for box, text in self.mark_labels():
            painter.drawText(box, Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter, text)
        if (image := figure.image) and not image.is_picture:
            beside = QRectF(area.right() + 6, area.top(), colour_bar_width(self), area.height())
            draw_colour_bar(painter, self, beside, image.colours, image.levels, image.label)
        if self._read_point:
            painter.setPen(QPen(QColor(theme.text), 1.5))
            painter.drawEllipse(self.pixel_of(*self._read_point), 0.3 * em(self), 0.3 * em(self))
        for handle in figure.handles:
            if area.adjusted(-3, -3, 3, 3).contains(centre := self.pixel_of(handle.x, handle.y)):
                painter.setPen(QPen(QColor(handle.colour), 2 * boldness(self)))
                painter.setBrush(QColor(theme.base) if handle.label else faded(handle.colour, 0.2))
                painter.drawEllipse(square(centre, 0.55 * em(self)))
                painter.setPen(QColor(theme.text))
                painter.drawText(square(centre, em(self)), CENTRED, handle.label)
        painter.restore()

    def mark_labels(self) -> list[tuple[QRectF, str]]:
        """In the margin above the data. Later ones come first, and earlier ones get what room is left."""
        assert self.figure
        area, metrics, labels = self._box.sceneBoundingRect(), self.fontMetrics(), []
        right = self.width() - 2.0
        for position, label in reversed(self.figure.marks):
            if not area.left() - 1 <= (x := self.pixel_of(position, 0).x()) <= area.right() + 1:
                continue
            room = max(right - x, min(right - area.left(), area.width() / min(3, len(self.figure.marks))))
            text = metrics.elidedText(label.strip(), Qt.TextElideMode.ElideRight, round(room / 0.9))
            if len(text) > 3:
                width = 0.9 * metrics.horizontalAdvance(text)
                box = QRectF(min(x, right - width), area.top() - em(self), width, em(self))
                labels.append((box, text))
                right = box.left() - 4
        return labels

    # The mouse

    def _handle_at(self, pixel: QPointF) -> Handle | None:
        handles = self.figure.handles if self.figure else ()
        gaps = [(self.pixel_of(each.x, each.y) - pixel).manhattanLength() for each in handles]
        return handles[int(np.argmin(gaps))] if gaps and min(gaps) < 1.2 * em(self) else None

    def _is_on_axes(self, pixel: QPointF) -> bool:
        return self._box.sceneBoundingRect().marginsAdded(QMarginsF(1, 1, 1, 1)).contains(pixel)

    def _explain(self, pixel: QPointF) -> None:
        assert self.figure
        if handle := self._handle_at(pixel):
            reading = Reading(f"{handle.about}\nDrag it.")
        elif self._is_on_axes(pixel):
            reading = reading_at(
                self.figure, *self._point_at(pixel), self._box.viewPixelSize(), 0.8 * em(self)
            )
        else:
            reading = Reading(self.figure.meaning)
        self._mark_reading(reading.point)
        show_tip(self.viewport(), pixel.toPoint(), reading.text)

    def _mark_reading(self, point: tuple[float, float] | None) -> None:
        if point != self._read_point:
            self._read_point = point
            self.viewport().update()

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent) and self.figure:
            self._explain(QPointF(event.pos()))
            return True
        if event.type() == QEvent.Type.Leave:
            self._mark_reading(None)
        return super().viewportEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        is_left = event.button() == Qt.MouseButton.LeftButton
        self._mark_reading(None)
        if is_left and (handle := self._handle_at(event.position())):
            self._dragged = (handle, event.position())
            if handle.heard is not None:
                self.output_grabbed.emit(handle.heard)
            return
        self._pressed = event.position() if is_left else None
        super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        pixel = event.position()
        if self._dragged:
            handle, grabbed = self._dragged
            if pixel != grabbed and (changes := handle.moved(*self._point_at(pixel))):
                self._throttle.request(lambda: self.edited.emit(changes))
            return
        super().mouseMoveEvent(event)
        if self.figure and not event.buttons():
            shapes = Qt.CursorShape
            shape = (
                shapes.CrossCursor if self.figure.start_at and self._is_on_axes(pixel) else shapes.ArrowCursor
            )
            self.viewport().setCursor(shapes.OpenHandCursor if self._handle_at(pixel) else shape)
            self._explain(pixel) if QToolTip.isVisible() else self._mark_reading(None)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._dragged:
            self._dragged = None
            if self.figure:
                self._fit(self.figure)
            return
        super().mouseReleaseEvent(event)
        pressed, self._pressed = self._pressed, None
        still = pressed is not None and (pressed - event.position()).manhattanLength() < 5
        if still and self.figure and self.figure.start_at and self._is_on_axes(event.position()):
            self._clicked = self.figure.start_at(*self._point_at(event.position()))
            self._click.start(QApplication.doubleClickInterval() if self._zoomed else 0)

    def _stop_fitting(self) -> None:
        self._zoomed = True

    def _redraw(self) -> None:
        self._shown, self._zoomed = {}, False
        for item in self._items.values():
            self._box.removeItem(item)
        self._items = {}
        if self.figure:
            self.show_figure(self.figure)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if self._handle_at(event.position()):
            self.mousePressEvent(event)
        else:
            self._click.stop()
            self._redraw()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        restyled = event.type() in (QEvent.Type.PaletteChange, QEvent.Type.FontChange)
        if restyled and self.__dict__.get("figure"):  # the event can come before __init__ has ended
            self._redraw()


def _decades(low: float, high: float) -> list[tuple[float, str]]:
    """Ticks for a log axis, with 3s between the powers of ten if there are few."""
    powers = range(int(np.floor(low)), int(np.ceil(high)) + 1)
    values = [step * 10.0**power for power in powers for step in ((1, 3) if high - low < 3.2 else (1,))]
    return [(float(np.log10(value)), f"{value:g}") for value in values]


def _outline(group: list[Series]) -> QPainterPath:
    path = QPainterPath()
    for line in group:
        assert line.extra is not None
        if line.style == "band":
            known = np.isfinite(line.y) & np.isfinite(line.extra)
            x, low, high = line.x[known], line.y[known], line.extra[known]
            path.addPath(pg.arrayToQPath(np.r_[x, x[::-1]], np.r_[low, high[::-1]]))
        else:
            for x, y, side in zip(line.x, line.y, np.abs(line.extra), strict=True):
                path.addRect(QRectF(x - side / 2, y - side / 2, side, side))
    return path
