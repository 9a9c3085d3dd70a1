"""Typing and sliding numbers."""

import math

from PySide6.QtCore import QEvent, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QWheelEvent
from PySide6.QtWidgets import QApplication, QLineEdit, QSizePolicy, QSlider

from bssworkbench.base.errors import InputError
from bssworkbench.gui.editors.base import Throttle
from bssworkbench.gui.editors.controls import ENTER, describe, em
from bssworkbench.mixing.matrix_text import parse_number


class TextField(QLineEdit):
    """Emits `typed` on Enter or on leaving. Escape takes the typing back.

    Until something is typed it leaves Space, Undo and Redo to the window.
    """

    typed = Signal(str)

    def __init__(self, name: str, tip: str) -> None:
        super().__init__()
        self._shown = ""
        describe(self, name, tip)
        self.editingFinished.connect(self.finish)

    def show_text(self, text: str) -> None:
        self._shown = text
        if not self.isModified() and text != self.text():
            self.restore()

    def restore(self) -> None:
        self.setText(self._shown)
        self.setCursorPosition(0)

    def finish(self) -> None:
        if self.isModified():
            text = self.text()
            self.restore()
            self.typed.emit(text)

    def minimumSizeHint(self) -> QSize:
        return QSize(2 * em(self), super().minimumSizeHint().height())

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ShortcutOverride and isinstance(event, QKeyEvent):
            if self.isModified() and event.key() == Qt.Key.Key_Escape:
                event.accept()
                return True
            is_history = event.key() in (Qt.Key.Key_Z, Qt.Key.Key_Y)
            if not self.isModified() and (is_history or event.key() == Qt.Key.Key_Space):
                event.ignore()
                return False
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self.isModified():
            self.restore()
            return
        super().keyPressEvent(event)
        if event.key() in ENTER:
            self.selectAll()
            event.accept()


def finish_typing() -> None:
    """Take what is in the focused field as entered. A shortcut or a toolbar button leaves the focus there."""
    if isinstance(field := QApplication.focusWidget(), TextField):
        field.finish()


class NumberField(TextField):
    """A number of any magnitude, with a decimal point or comma. Up and Down nudge it by `step`.

    Where there is a word for `blank`, such as "auto", that word or an empty field gives None.
    """

    entered = Signal(object)
    rejected = Signal(str)

    def __init__(self, name: str, tip: str, step: float | None = None, blank: str = "") -> None:
        super().__init__(name, tip)
        self._number: float | None = None
        self._step = step
        self._blank = blank
        self.setPlaceholderText(blank)
        self.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.typed.connect(self._parse)

    def show_number(self, number: float | None) -> None:
        self._number = number
        self.show_text("" if number is None else f"{number:.9g}".replace("e-0", "e-"))

    def sizeHint(self) -> QSize:
        return QSize(self.fontMetrics().horizontalAdvance("0.000125") + em(self), super().sizeHint().height())

    def _parse(self, text: str) -> None:
        if self._blank and text.strip().lower() in ("", self._blank):
            self.entered.emit(None)
            return
        try:
            number = parse_number(text)
        except InputError as error:
            self.rejected.emit(f"{self.accessibleName()}: {error}")
        else:
            self._enter(number)

    def _enter(self, number: float) -> None:
        self.entered.emit(int(number) if number.is_integer() and abs(number) < 2**53 else number)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            super().keyPressEvent(event)
            return
        self.finish()
        if self._number is not None:
            # With no step given, nudge the second significant figure.
            step = self._step or 10.0 ** (math.floor(math.log10(abs(self._number) or 1)) - 1)
            self._enter(float(f"{self._number + (step if event.key() == Qt.Key.Key_Up else -step):.12g}"))


class NumberSlider(QSlider):
    """A slider over the numbers in `stops`. `moved` is throttled in a drag, and emitted on release too."""

    moved = Signal(float)

    def __init__(self, name: str, tip: str, stops: list[float]) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self._stops = stops
        self._dragged = False
        self.setRange(0, len(stops) - 1)
        self.setPageStep(max(1, len(stops) // 12))
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        describe(self, name, tip)
        self._throttle = Throttle(self)
        self.valueChanged.connect(self._moved)
        self.sliderReleased.connect(self._released)

    def show_number(self, number: float) -> None:
        if not self.isSliderDown():
            self.blockSignals(True)
            self.setValue(min(range(len(self._stops)), key=lambda index: abs(self._stops[index] - number)))
            self.blockSignals(False)

    def _moved(self) -> None:
        self._dragged = self.isSliderDown()
        if self._dragged:
            self._throttle.request(self._emit)
        else:
            self._throttle.stop()
            self._emit()

    def _released(self) -> None:
        if self._dragged:  # a mere click must not round a typed number to the nearest stop
            self._moved()

    def _emit(self) -> None:
        self.moved.emit(self._stops[self.value()])

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


# Twenty round numbers to a decade, nearly evenly spaced in their logarithm.
_DECADE = (1, 1.1, 1.25, 1.4, 1.6, 1.8, 2, 2.2, 2.5, 2.8, 3.2, 3.6, 4, 4.5, 5, 5.6, 6.3, 7, 8, 9)


def log_stops(low: float, high: float) -> list[float]:
    """Where a log-scale slider stops. One that starts at 0 covers eight decades above that."""
    exponents = range(math.floor(math.log10(low or high * 1e-8)), math.ceil(math.log10(high)))
    inner = (float(f"{figures}e{exponent}") for exponent in exponents for figures in _DECADE)
    return [low, *(stop for stop in inner if low < stop < high), high]
