"""Square grids with a row for each microphone and a column for each source."""

from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPen, QResizeEvent
from PySide6.QtWidgets import QApplication, QSizePolicy

from bssworkbench.base.colours import colour
from bssworkbench.gui.editors.base import Throttle
from bssworkbench.gui.editors.controls import ARROWS, CENTRED, ENTER, Canvas, em, faded, ink, scale_font
from bssworkbench.gui.editors.fields import NumberField

Cell = tuple[int, int]  # microphone and source, from 0


class Grid(Canvas):
    """Headings, and a current cell that a click or the arrow keys choose."""

    chosen = Signal()

    def __init__(self, name: str, tip: str) -> None:
        super().__init__(name, tip)
        self.order = 2
        self.current: Cell = (0, 0)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def _set_order(self, order: int) -> None:
        if order != self.order:
            self.order, self.current = order, (0, 0)
            self.updateGeometry()
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(12 * em(self), round(em(self) * (1 + self.order * self._row_height())))

    def _row_height(self) -> float:
        return 1.6 if self.order <= 4 else 1.3

    def cell_rect(self, cell: Cell) -> QRectF:
        left, top = 1.15 * em(self), em(self)
        width, height = (self.width() - left) / self.order, (self.height() - top) / self.order
        return QRectF(left + cell[1] * width, top + cell[0] * height, width, height).adjusted(1, 1, -1, -1)

    def _cells(self) -> list[Cell]:
        return [(i, j) for i in range(self.order) for j in range(self.order)]

    def _cell_at(self, point: QPointF) -> Cell | None:
        hit = (cell for cell in self._cells() if self.cell_rect(cell).adjusted(-1, -1, 1, 1).contains(point))
        return next(hit, None)

    def _choose(self, cell: Cell) -> None:
        self.current = cell
        self.setAccessibleDescription(f"Microphone {cell[0] + 1}, source {cell[1] + 1}")
        self.update()
        self.chosen.emit()

    def _paint_cells(self, painter: QPainter) -> None:
        raise NotImplementedError

    def _marks_current(self) -> bool:
        return True

    def _paint(self, painter: QPainter) -> None:
        scale_font(painter, self, 0.85)
        for index in range(self.order):
            area = self.cell_rect((index, index))
            painter.setPen(ink(self, 0.7))
            painter.drawText(QRectF(area.left(), 0, area.width(), em(self) - 2), CENTRED, f"s{index + 1}")
            painter.drawText(QRectF(0, area.top(), 1.1 * em(self), area.height()), CENTRED, f"x{index + 1}")
            painter.fillRect(QRectF(area.left(), em(self) - 2, area.width(), 2), colour(index))
        for cell in self._cells():
            painter.fillRect(self.cell_rect(cell), self.palette().base())
        self._paint_cells(painter)
        if self._marks_current():
            painter.setPen(QPen(self.palette().highlight().color() if self.hasFocus() else ink(self, 0.7), 2))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRoundedRect(self.cell_rect(self.current), 2, 2)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if cell := self._cell_at(event.position()):
            self._choose(cell)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in ARROWS:
            super().keyPressEvent(event)
            return
        right, up = ARROWS[event.key()]
        self._choose(((self.current[0] - up) % self.order, (self.current[1] + right) % self.order))


class NumberGrid(Grid):
    """Numbers to type or drag, each shaded by its size. `step` is the change for a pixel of dragging."""

    entered = Signal(object)  # all the rows, with one number changed
    rejected = Signal(str)

    def __init__(self, name: str, tip: str, step: float = 0.01, lowest: float = -np.inf) -> None:
        how = "Click a cell and type, or drag it up and down. Keys: arrows, Enter; Shift+arrows nudge."
        super().__init__(name, f"{tip}\n{how}")
        self._step, self._lowest = step, lowest
        self._numbers = np.zeros((2, 2))
        self._press: tuple[QPointF, float] | None = None
        self.dragged: float | None = None  # the current cell's number, during a drag
        self._throttle = Throttle(self)
        self.setCursor(Qt.CursorShape.SizeVerCursor)
        self.field = NumberField(name, tip, step)
        self.field.setParent(self)
        self.field.setAlignment(CENTRED)
        self.field.hide()
        self.field.entered.connect(self._enter)
        self.field.rejected.connect(self.rejected)
        self.field.installEventFilter(self)

    def show_numbers(self, numbers: np.ndarray) -> None:
        if len(numbers) != self.order:
            self._press = self.dragged = None
            self._throttle.stop()
            self.field.setModified(False)
            self._close_field()
        self._numbers = np.array(numbers, float)
        self._set_order(len(numbers))
        self.field.show_number(self._numbers[self.current])

    def _enter(self, number: float) -> None:
        rows = self._numbers.tolist()
        rows[self.current[0]][self.current[1]] = number
        self.entered.emit(rows)

    def _stepped(self, number: float, steps: float) -> float:
        return max(self._lowest, round(number + round(steps) * self._step, 9))

    def _open_field(self) -> None:
        self._place_field()
        self.field.show_number(self._numbers[self.current])
        self.field.show()
        self.field.setFocus()
        self.field.selectAll()

    def _place_field(self) -> None:
        area = self.cell_rect(self.current).toAlignedRect().adjusted(-1, -1, 1, 1)
        area.setWidth(max(area.width(), 4 * em(self)))
        area.moveRight(min(area.right(), self.width() - 1))
        self.field.setGeometry(area)

    def _close_field(self) -> None:
        if self.field.hasFocus():
            self.setFocus()
        self.field.hide()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place_field()

    def eventFilter(self, field: object, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut and QApplication.activePopupWidget() is None:
            self.field.finish()
            self.field.hide()
        elif event.type() == QEvent.Type.KeyPress and isinstance(event, QKeyEvent):
            moves = {Qt.Key.Key_Tab: 1, Qt.Key.Key_Backtab: -1}.get(Qt.Key(event.key()), 0)
            if moves or event.key() in (*ENTER, Qt.Key.Key_Escape):
                if event.key() == Qt.Key.Key_Escape:
                    self.field.restore()
                self.field.finish()
                self._close_field()
                following = self._cells().index(self.current) + moves
                if moves and 0 <= following < self.order**2:
                    self._choose(self._cells()[following])
                    self._open_field()
                return True
        return False

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (*ENTER, Qt.Key.Key_F2):
            self._open_field()
        elif event.text() and event.text() in "0123456789.,-+":
            self._open_field()
            self.field.insert(event.text())
        elif event.modifiers() & Qt.KeyboardModifier.ShiftModifier and event.key() in ARROWS:
            steps = sum(ARROWS[event.key()]) * (1 if self._step >= 1 else 5)
            self._enter(self._stepped(float(self._numbers[self.current]), steps))
        else:
            super().keyPressEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._close_field()
        super().mousePressEvent(event)
        if event.button() == Qt.MouseButton.LeftButton and self._cell_at(event.position()):
            self._press = (event.position(), float(self._numbers[self.current]))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._press is None:
            return
        start, number = self._press
        moved = event.position() - start
        if self.dragged is not None or moved.manhattanLength() >= 4:
            self.dragged = self._stepped(number, (moved.x() - moved.y()) / 2)
            self.update()
            self._throttle.request(partial(self._enter, self.dragged))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        pressed, number = self._press, self.dragged
        self._press = self.dragged = None
        self._throttle.stop()
        self.update()
        if number is not None:
            self._enter(number)
        elif pressed:
            self._open_field()

    def _marks_current(self) -> bool:
        return self.hasFocus()

    def _paint_cells(self, painter: QPainter) -> None:
        numbers = self._numbers.copy()
        if self.dragged is not None:
            numbers[self.current] = self.dragged
        largest = max(np.abs(numbers).max(), 100 * self._step if self._step < 1 else 1)
        options = (0, 2) if self._step >= 1 else (2, 3, 4) if self.order <= 4 else (2,)
        decimals = next((n for n in options if (numbers.round(n) == numbers).all()), options[-1])
        texts = {cell: _short(numbers[cell], decimals) for cell in self._cells()}
        widest = max(map(self.fontMetrics().horizontalAdvance, texts.values()))
        scale_font(painter, self, min(1.0, (self.cell_rect((0, 0)).width() - 3) / widest))
        painter.setPen(ink(self))
        for cell, text in texts.items():
            painter.fillRect(self.cell_rect(cell), faded(colour(cell[1]), 0.5 * abs(numbers[cell]) / largest))
            painter.drawText(self.cell_rect(cell), CENTRED, text)


def _short(number: float, decimals: int) -> str:
    """To so many decimals, but never 0 for a number that is not."""
    if number and not round(number, decimals):
        return f"{number:.1g}".replace("e-0", "e-").replace("-", "−")
    return f"{number + 0.0:.{decimals if abs(number) < 100 else 0}f}".replace("-", "−")
