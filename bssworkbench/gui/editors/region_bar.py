"""A recording's outline, on which a stretch of time is chosen."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter
from PySide6.QtWidgets import QSizePolicy

from bssworkbench.gui.editors.controls import ARROWS, Canvas, em, faded, ink
from bssworkbench.gui.editors.painting import draw_panel, polygon, scale_font
from bssworkbench.preprocessing.recording import MIN_SECONDS

Region = tuple[float, float]  # in seconds


class RegionBar(Canvas):
    """`selected` waits for the end of a drag, as each new region means reading the recording again."""

    selected = Signal(float, float)

    def __init__(self) -> None:
        super().__init__(
            "Time region",
            "Drag across the stretch to separate, or drag its edges or middle. Double-click for all.\n"
            "Keys: Left and Right move the start, and with Shift the end.",
        )
        self._envelope = np.zeros(1)
        self._duration = 1.0
        self._region: Region = (0.0, 1.0)
        self._held: tuple[str, float] | None = None  # what was pressed, and at what time
        self._dragged: Region | None = None
        self.setMouseTracking(True)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def show_region(self, envelope: np.ndarray, duration: float, region: Region) -> None:
        self._envelope, self._duration = envelope / (envelope.max() or 1), duration
        self._region = (min(region[0], duration), min(region[1], duration))
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(12 * em(self), 4 * em(self))

    def x_of(self, seconds: float) -> float:
        return 4 + (self.width() - 8) * seconds / self._duration

    def _seconds_at(self, x: float) -> float:
        return float(np.clip((x - 4) / (self.width() - 8), 0, 1)) * self._duration

    def _part_at(self, x: float) -> str:
        start, end = map(self.x_of, self._region)
        if min(abs(x - start), abs(x - end)) <= 6:
            return "start" if abs(x - start) < abs(x - end) else "end"
        return "middle" if start < x < end and self._region != (0, self._duration) else "outside"

    def _select(self, start: float, end: float) -> None:
        if end - start >= 2 * MIN_SECONDS:
            self.selected.emit(round(start, 2), round(end, 2) if end < self._duration else end)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._held = self._part_at(event.position().x()), self._seconds_at(event.position().x())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._held is None:
            shapes = {"middle": Qt.CursorShape.OpenHandCursor, "outside": Qt.CursorShape.IBeamCursor}
            self.setCursor(shapes.get(self._part_at(event.position().x()), Qt.CursorShape.SizeHorCursor))
            return
        (part, pressed), now, (start, end) = self._held, self._seconds_at(event.position().x()), self._region
        if self._dragged is None and abs(self.x_of(now) - self.x_of(pressed)) < 3:
            return  # the tremor of a click
        if part == "middle":
            shift = min(max(now - pressed, -start), self._duration - end)
            self._dragged = (start + shift, end + shift)
        else:
            anchor = {"start": end, "end": start, "outside": pressed}[part]
            self._dragged = (min(anchor, now), max(anchor, now))
        self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        region, self._held, self._dragged = self._dragged, None, None
        self.update()
        if region:
            self._select(*region)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._select(0, self._duration)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            super().keyPressEvent(event)
            return
        edges, edge = list(self._region), int(bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier))
        edges[edge] = min(max(edges[edge] + ARROWS[event.key()][0] * self._duration / 50, 0), self._duration)
        self._select(*edges)

    def _paint(self, painter: QPainter) -> None:
        height = self.height() - em(self)
        draw_panel(painter, self, QRectF(0, 0, self.width(), height))
        n_columns = min(len(self._envelope), max(2, self.width() // 2))
        peaks = np.maximum.reduceat(self._envelope, np.arange(n_columns) * len(self._envelope) // n_columns)
        xs, swing = np.linspace(4, self.width() - 4, n_columns), 0.5 + peaks * (height / 2 - 4)
        outline = polygon(np.r_[xs, xs[::-1]].tolist(), (height / 2 + np.r_[-swing, swing[::-1]]).tolist())
        start, end = self._dragged or self._region
        chosen = QRectF(QPointF(self.x_of(start), 1), QPointF(self.x_of(end), height - 1))
        highlight = self.palette().highlight().color()
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(ink(self, 0.25))
        painter.drawPolygon(outline)
        painter.fillRect(chosen, faded(highlight, 0.15))
        painter.setClipRect(chosen)
        painter.setBrush(ink(self, 0.6))
        painter.drawPolygon(outline)
        painter.setClipping(False)
        painter.setBrush(highlight)
        for x in (chosen.left(), chosen.right()):
            painter.drawRect(QRectF(x - 1, 1, 2, height - 2))
            painter.drawRoundedRect(QRectF(x - 3, height / 3, 6, height / 3), 2, 2)
        scale_font(painter, self, 0.85)
        painter.setPen(ink(self, 0.7))
        summary = f"{start:.1f} to {end:.1f} s, of {self._duration:.1f} s"
        painter.drawText(QRectF(0, height, self.width(), em(self)), Qt.AlignmentFlag.AlignCenter, summary)
