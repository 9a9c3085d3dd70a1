"""Marks that several editors draw."""

from collections.abc import Iterable

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF
from PySide6.QtWidgets import QWidget

from bssworkbench.base.colours import colour
from bssworkbench.gui.editors.controls import ink

CENTRED = Qt.AlignmentFlag.AlignCenter


def draw_badge(painter: QPainter, centre: QPointF, radius: float, index: int) -> None:
    """A source's number on a disc of its colour."""
    fill = QColor(colour(index))
    painter.save()
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(fill)
    painter.drawEllipse(centre, radius, radius)
    font = painter.font()
    font.setBold(True)
    font.setPixelSize(max(1, round(1.25 * radius)))
    painter.setFont(font)
    painter.setPen(QColor("black" if fill.greenF() > 0.55 or fill.lightnessF() > 0.6 else "white"))
    painter.drawText(square(centre, radius), CENTRED, str(index + 1))
    painter.restore()


def draw_panel(painter: QPainter, widget: QWidget, area: QRectF) -> None:
    """The background of a plot, outlined in the highlight colour while it has the keyboard."""
    palette = widget.palette()
    painter.setPen(QPen(palette.highlight().color() if widget.hasFocus() else ink(widget, 0.25), 1))
    painter.setBrush(palette.base())
    painter.drawRoundedRect(area.adjusted(0.5, 0.5, -0.5, -0.5), 3, 3)


def scale_font(painter: QPainter, widget: QWidget, factor: float) -> None:
    font = widget.font()
    font.setPixelSize(max(1, round(factor * widget.fontInfo().pixelSize())))
    painter.setFont(font)


def square(centre: QPointF, radius: float) -> QRectF:
    return QRectF(centre.x() - radius, centre.y() - radius, 2 * radius, 2 * radius)


def polygon(xs: Iterable[float], ys: Iterable[float]) -> QPolygonF:
    return QPolygonF([QPointF(x, y) for x, y in zip(xs, ys, strict=True)])
