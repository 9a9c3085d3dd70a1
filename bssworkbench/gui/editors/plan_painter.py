"""Drawing a floor plan: the room, each output's directivity, the microphones and the talkers."""

import math
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen
from PySide6.QtWidgets import QWidget

from bssworkbench.base.colours import colour
from bssworkbench.gui.editors.controls import em, faded, ink
from bssworkbench.gui.editors.painting import CENTRED, draw_badge, polygon, scale_font, square
from bssworkbench.gui.editors.plan_geometry import Projection, Thing, position
from bssworkbench.mixing.room import RoomMixing

ANGLES = np.radians(np.arange(0, 360, 1.5))
_RANGE_DB = 30  # from a lobe's rim to its centre


@dataclass(frozen=True, eq=False)
class Lobes:
    gains: np.ndarray  # (outputs, ANGLES), each at most 1
    colours: list[str]


@dataclass(frozen=True, eq=False)
class PlanPainter:
    widget: QWidget
    room: RoomMixing
    view: Projection
    unit: float  # the size of a symbol, in pixels

    def point(self, thing: Thing) -> QPointF:
        return QPointF(*self.view.pixel(position(self.room, thing), lens=thing.role == "microphone"))

    def radius(self, thing: Thing) -> float:
        if thing.role == "array":
            spread = self.view.reach * self.view.magnification * self.view.scale
            return spread + 0.75 * self.unit if spread < 2.5 * self.unit else 0.6 * self.unit
        return self.unit * (0.68 if thing.role == "talker" else 0.3)

    def paint(self, painter: QPainter, lobes: Lobes | None, marked: Thing | None) -> None:
        far_corner = QPointF(*self.view.pixel(np.array(self.room.size)))
        floor = QRectF(QPointF(*self.view.origin), far_corner).normalized()
        self._floor(painter, floor)
        painter.save()
        painter.setClipRect(floor)
        if lobes:
            self._lobes(painter, lobes)
        self._sight_lines(painter)
        self._microphones(painter)
        for index in range(len(self.room.talkers)):
            self._talker(painter, Thing("talker", index))
        painter.restore()
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(QPen(ink(self.widget, 0.6), 2))
        painter.drawRect(floor)
        if marked:
            painter.setPen(QPen(self.widget.palette().highlight().color(), 2))
            painter.drawEllipse(square(self.point(marked), self.radius(marked) + 3))
        self._caption(painter, floor, marked)

    def _floor(self, painter: QPainter, floor: QRectF) -> None:
        """Ruled in squares of one metre."""
        painter.fillRect(floor, self.widget.palette().base())
        rule = ink(self.widget, 0.09)
        for metre in range(1, math.ceil(self.room.size[0])):
            painter.fillRect(
                QRectF(round(floor.left() + metre * self.view.scale), floor.top(), 1, floor.height()), rule
            )
        for metre in range(1, math.ceil(self.room.size[1])):
            painter.fillRect(
                QRectF(floor.left(), round(floor.bottom() - metre * self.view.scale), floor.width(), 1), rule
            )

    def _lobes(self, painter: QPainter, lobes: Lobes) -> None:
        centre = self.point(Thing("array"))
        rim = 0.34 * min(self.room.size[:2]) * self.view.scale
        hub = min(self.radius(Thing("array")), 0.4 * rim)  # nulls end at the microphones' ring, not under it
        painter.setBrush(Qt.BrushStyle.NoBrush)
        scale_font(painter, self.widget, 0.8)
        for level in range(0, _RANGE_DB, 10):
            radius = rim - (rim - hub) * level / _RANGE_DB
            painter.setPen(QPen(ink(self.widget, 0.14), 1))
            painter.drawEllipse(centre, radius, radius)
            if rim > 6 * em(self.widget):
                painter.setPen(ink(self.widget, 0.6))
                painter.drawText(centre + QPointF(3, radius - 3), f"−{level} dB" if level else "0 dB")
        few = len(lobes.gains) <= 3
        for gains, shade in zip(lobes.gains, lobes.colours, strict=True):
            level_db = 20 * np.log10(np.maximum(gains, 10 ** (-_RANGE_DB / 20)))
            radii = rim + (rim - hub) * level_db / _RANGE_DB
            xs, ys = centre.x() + radii * np.cos(ANGLES), centre.y() - radii * np.sin(ANGLES)
            painter.setBrush(faded(shade, 0.2) if few else Qt.BrushStyle.NoBrush)
            painter.setPen(Qt.PenStyle.NoPen)
            outline = polygon(xs.tolist(), ys.tolist())
            if few:
                painter.drawPolygon(outline)
            painter.setPen(QPen(QColor(shade), max(1.5, self.unit / 10) if few else 1))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawPolygon(outline)

    def _sight_lines(self, painter: QPainter) -> None:
        for index in range(len(self.room.talkers)):
            painter.setPen(QPen(faded(colour(index), 0.9), max(1.0, self.unit / 16), Qt.PenStyle.DashLine))
            painter.drawLine(self.point(Thing("array")), self.point(Thing("talker", index)))

    def _microphones(self, painter: QPainter) -> None:
        base = self.widget.palette().base().color()
        painter.setPen(QPen(ink(self.widget, 0.35), 1))
        painter.setBrush(faded(base, 0.9))
        painter.drawEllipse(square(self.point(Thing("array")), self.radius(Thing("array"))))
        for index in range(len(self.room.microphones)):
            thing = Thing("microphone", index)
            area = square(self.point(thing), self.radius(thing))
            painter.setPen(QPen(base, 1))
            painter.setBrush(ink(self.widget))
            painter.drawEllipse(area)
            if area.height() >= 13:
                font = painter.font()
                font.setPixelSize(round(0.7 * area.height()))
                painter.setFont(font)
                painter.drawText(area, CENTRED, str(index + 1))

    def _talker(self, painter: QPainter, thing: Thing) -> None:
        """A badge, with sound waves leaving it towards the microphones."""
        centre, radius = self.point(thing), self.radius(thing)
        heading = QLineF(centre, self.point(Thing("array"))).angle()
        for ring, opacity in ((1.4, 0.8), (1.8, 0.45)):
            pen = QPen(faded(colour(thing.number), opacity), radius / 7)
            pen.setCapStyle(Qt.PenCapStyle.RoundCap)
            painter.setPen(pen)
            painter.drawArc(square(centre, ring * radius), round(16 * (heading - 32)), 16 * 64)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(self.widget.palette().base())
        painter.drawEllipse(centre, radius + 1.5, radius + 1.5)
        draw_badge(painter, centre, radius, thing.number)

    def _caption(self, painter: QPainter, floor: QRectF, marked: Thing | None) -> None:
        width, depth, _ = self.room.size
        text = f"{width:g} × {depth:g} m"
        if marked and marked.role == "talker":
            x, y, _ = position(self.room, marked) - position(self.room, Thing("array"))
            bearing = math.degrees(math.atan2(y, x)) % 360
            text = f"{marked.label}: {math.hypot(x, y):.2f} m away, at {bearing:.0f}°"
        elif marked:
            x, y, _ = position(self.room, marked)
            text = f"{marked.label}: x {x:.2f} m, y {y:.2f} m"
        elif self.view.magnification > 1.2:
            text += f"; array magnified ×{self.view.magnification:.2g}"
        scale_font(painter, self.widget, 0.85)
        painter.setPen(ink(self.widget, 0.7))
        text = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, self.widget.width())
        painter.drawText(
            QRectF(0, floor.bottom() + 2, self.widget.width(), 1.1 * em(self.widget)), CENTRED, text
        )
