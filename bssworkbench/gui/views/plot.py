"""Draws any Figure, live. Items are reused, and lines that look alike are drawn as one."""

import html
from dataclasses import replace
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QMouseEvent, QPainterPath
from PySide6.QtWidgets import QGraphicsPathItem

from bssworkbench.figures.model import Figure, Range, Series, Ticks
from bssworkbench.gui.editors.controls import faded
from bssworkbench.gui.theme import boldness, theme_of

# style: (width, opacity, depth)
_LOOKS = {
    "line": (2.0, 1.0, 3), "dashed": (2.0, 1.0, 3), "thin": (1.0, 1.0, 2), "faint": (1.0, 0.45, 1),
    "dots": (2.0, 0.55, 0), "markers": (1.0, 0.85, 4), "band": (0.0, 0.22, 0), "squares": (2.0, 1.0, 2),
}  # fmt: skip
_SMOOTH_POINTS = 4_000  # past this many, antialiasing costs too much
_FAR = 1e7  # spans of the view, past which Qt's painter overflows


class FigurePlot(pg.PlotWidget):
    """Drag to pan and use the wheel to zoom; a double click goes back to fitting the data."""

    def __init__(self) -> None:
        super().__init__(enableMenu=False, background=None)
        self.figure: Figure | None = None
        self._items: dict[tuple, Any] = {}
        self._marks: list[pg.InfiniteLine] = []
        self._shown: dict[str, object] = {}  # what is set already, since setting it again costs a repaint
        self._zoomed = False
        self._box = self.getPlotItem().getViewBox()
        self._image = pg.ImageItem(axisOrder="row-major", colorMap="cividis")
        self._image.setZValue(-5)
        self._box.addItem(self._image)
        self._box.disableAutoRange()
        self._box.sigRangeChangedManually.connect(self._stop_fitting)
        for side in ("left", "bottom"):
            self.getAxis(side).enableAutoSIPrefix(False)  # after a label is set, this would rescale ticks
        self.getPlotItem().hideButtons()
        self.getPlotItem().setContentsMargins(0, 6, 10, 0)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setMinimumSize(120, 90)

    def show_figure(self, figure: Figure) -> None:
        self.figure = figure
        axes = (figure.title, figure.x_label, figure.y_label, figure.x_ticks, figure.y_ticks)
        if self._is_new("axes", axes):
            self._zoomed = False
            self._label_axes(figure)
        lines = [self._on_axes(series, figure) for series in figure.series]
        self._fit(figure, lines)
        self._draw_series(lines)
        self._draw_marks(figure)
        if self._is_new("image", figure.image):
            self._image.setVisible(figure.image is not None)
            if image := figure.image:
                (left, right), (bottom, top) = image.x_range, image.y_range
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
        sides = (
            ("bottom", figure.x_label, figure.x_ticks),
            ("left", figure.y_label, figure.y_ticks),
        )
        for side, label, ticks in sides:
            axis = self.getAxis(side)
            axis.setLabel(html.escape(label), color=theme.dim)
            axis.label.setFont(self.font())
            axis.setStyle(tickFont=self.font(), maxTickLevel=0, tickLength=0 if ticks else -3)
            axis.setStyle(hideOverlappingLabels=False)
            axis.setPen(theme.base if ticks else theme.line)
            axis.setTextPen(theme.dim)
            axis.setTicks([list(ticks)] if ticks else None)
            axis.resizeEvent()  # centres the label
            axis.setGrid(False if ticks or figure.image else 110)
        self._shown.pop("range", None)

    @staticmethod
    def _on_axes(series: Series, figure: Figure) -> Series:
        with np.errstate(all="ignore"):
            x = np.log10(series.x) if figure.log_x else series.x
            return replace(series, x=x, y=np.log10(series.y) if figure.log_y else series.y)

    def _fit(self, figure: Figure, lines: list[Series]) -> None:
        tops = [line.extra for line in lines if line.style == "band" and line.extra is not None]
        x = _limits(figure.x_range, figure.log_x, [line.x for line in lines])
        y = _limits(figure.y_range, figure.log_y, [line.y for line in lines] + tops)
        if not self._zoomed and self._is_new("range", (x, y)):
            for side, log, limits in (("bottom", figure.log_x, x), ("left", figure.log_y, y)):
                long_labels = side == "bottom" and max(map(abs, limits)) >= 10_000
                self.getAxis(side).setTickDensity((0.9 if long_labels else 1.7) / boldness(self) ** 0.7)
                if log:
                    self.getAxis(side).setTicks([_decades(*limits)])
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
        colour, bold = faded(shade, opacity), boldness(self)
        pen = pg.mkPen(
            colour, width=round(width * bold), style=Qt.PenStyle.DashLine if style == "dashed" else None
        )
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
            item.setSegmentedLineMode("on" if pen.width() > 1 and style != "dashed" else "off")
        item.setZValue(depth)
        self._box.addItem(item, ignoreBounds=True)
        return item

    def _draw_marks(self, figure: Figure) -> None:
        marks: Ticks = figure.marks + (() if figure.cursor is None else ((figure.cursor, ""),))
        if not self._is_new("marks", marks):
            return
        theme = theme_of(self)
        labelled, cursor = pg.mkPen(theme.dim, style=Qt.PenStyle.DotLine), pg.mkPen(theme.accent, width=2)
        while len(self._marks) < len(marks):
            self._marks.append(pg.InfiniteLine(label=" ", labelOpts={"position": 1.0, "rotateAxis": (1, 0)}))
            self._box.addItem(self._marks[-1], ignoreBounds=True)
        for index, line in enumerate(self._marks):
            line.setVisible(index < len(marks))
            if index < len(marks):
                position, label = marks[index]
                line.label.anchors = [(1, 0), (1, 1)]  # the label keeps to the side of the line that has room
                line.setPos(position)
                line.setPen(labelled if label else cursor)
                line.label.setColor(theme.dim)
                line.label.setFont(self.font())
                line.label.setFormat(label.replace("{", "{{").replace("}", "}}"))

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
        self._redraw()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        restyled = event.type() in (QEvent.Type.PaletteChange, QEvent.Type.FontChange)
        if restyled and self.__dict__.get("figure"):  # the event can come before __init__ has ended
            self._redraw()


def _limits(stated: Range | None, log: bool, values: list[np.ndarray]) -> Range:
    """The stated range, or else the data's, widened to round numbers so that it seldom has to change."""
    if stated:
        return (float(np.log10(stated[0])), float(np.log10(stated[1]))) if log else stated
    known = np.concatenate([np.zeros(0), *values])
    known = known[np.isfinite(known)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 1.0)
    span = max(high - low, 1e-3 * abs(high)) if high - low > 1e-9 * abs(high) else max(abs(high), 1.0)
    step = 10 ** np.floor(np.log10(span)) / 2
    return float(np.floor(low / step - 0.1) * step), float(np.ceil(high / step + 0.1) * step)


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
