"""Small controls for a narrow scrolling column, and the marks that painted ones share.

None reacts to the wheel or needs its full width. Space runs the experiment, so Enter presses a control.
"""

import html
from collections.abc import Iterable
from typing import Any, TypeVar

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPaintEvent, QPalette, QPen, QPolygonF, QWheelEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QLabel, QSizePolicy, QToolButton, QToolTip, QWidget

from bssworkbench.base.colours import colour
from bssworkbench.gui.editors.base import column

Q = TypeVar("Q", bound=QObject)

ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
# How far each arrow key moves, rightwards and upwards.
ARROWS: dict[int, tuple[int, int]] = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, 1),
    Qt.Key.Key_Down: (0, -1),
}
CENTRED = Qt.AlignmentFlag.AlignCenter


def describe(widget: QWidget, name: str, tip: str) -> None:
    """Name a widget for screen readers, and give it a tooltip in which no text is taken as markup."""
    widget.setAccessibleName(name)
    widget.setToolTip(as_tip(tip))


def as_tip(text: str) -> str:
    return "<qt>" + html.escape(text).replace("\n", "<br>") + "</qt>" if text else ""


def show_tip(widget: QWidget, point: QPoint, text: str) -> None:
    """Say what is at a point of the widget. No text hides the tooltip."""
    QToolTip.showText(widget.mapToGlobal(point), as_tip(text), widget)


def configured(widget: Q, **properties: object) -> Q:
    """Set Qt properties by name. Constructors take them too, but the type stubs omit inherited ones."""
    for name, value in properties.items():
        widget.setProperty(name, value)
    return widget


def em(widget: QWidget) -> int:
    """The height of a line of the widget's text: the unit of all sizes here."""
    return widget.fontMetrics().height()


def faded(colour: QColor | str, opacity: float) -> QColor:
    result = QColor(colour)
    result.setAlphaF(opacity)
    return result


def ink(widget: QWidget, opacity: float = 1.0) -> QColor:
    """The colour of the widget's text."""
    return faded(widget.palette().color(QPalette.ColorRole.Text), opacity)


class Label(QLabel):
    """One line of plain text, cut short with an ellipsis where it does not fit."""

    def __init__(self, text: str = "", tip: str = "", dim: bool = False, keep_end: bool = False) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self._elision = Qt.TextElideMode.ElideMiddle if keep_end else Qt.TextElideMode.ElideRight
        self._opacity = 0.7 if dim else 1.0
        self._shown: tuple = ()
        self.show_text(text, tip)

    def show_text(self, text: str, tip: str = "") -> None:
        if (text, tip) != self._shown:
            self._shown = text, tip
            self.setText(" ".join(text.splitlines()))
            describe(self, text, tip or text)

    def minimumSizeHint(self) -> QSize:
        return QSize(min(em(self), self.sizeHint().width()), super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        text = self.fontMetrics().elidedText(self.text(), self._elision, area.width() + 1)
        with QPainter(self) as painter:
            painter.setPen(ink(self, self._opacity))
            painter.drawText(area, self.alignment(), text)


class _Control:
    """Enter presses it, and it may be squeezed to `least_width`, in ems."""

    least_width = 1

    def minimumSizeHint(self: Any) -> QSize:
        return QSize(self.least_width * em(self), self.sizeHint().height())

    def keyPressEvent(self: Any, event: QKeyEvent) -> None:
        if event.key() in ENTER:
            self.click()
        else:
            super().keyPressEvent(event)  # type: ignore[misc]


class Button(_Control, QToolButton):
    """A text button that shares its row's width, or a `small` flat one for a single symbol."""

    def __init__(self, text: str, tip: str, name: str = "", small: bool = False) -> None:
        super().__init__()
        self.setText(text)
        self.setAutoRaise(small)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        width = QSizePolicy.Policy.Fixed if small else QSizePolicy.Policy.Preferred
        self.setSizePolicy(width, QSizePolicy.Policy.Fixed)
        describe(self, name or text.rstrip("…"), tip)


class CheckBox(_Control, QCheckBox):
    """Connect to `clicked`, which only a user causes."""

    least_width = 2

    def __init__(self, text: str, tip: str) -> None:
        super().__init__(text)
        describe(self, text, tip)


class DropDown(_Control, QComboBox):
    """A list of (key, text). Connect to `activated`, which only a user causes."""

    least_width = 3

    def __init__(self, name: str, tip: str, items: Iterable[tuple[str, str]] = ()) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMaxVisibleItems(30)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        describe(self, name, tip)
        for key, text in items:
            self.addItem(text, key)

    def show_key(self, key: str) -> None:
        self.setCurrentIndex(self.findData(key))

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def click(self) -> None:
        self.showPopup()


class Fold(QWidget):
    """A heading that shows or hides what is put in `body`."""

    def __init__(self, title: str, tip: str) -> None:
        super().__init__()
        self.heading = Button(title, tip)
        self.heading.setAutoRaise(True)
        self.heading.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self._contents = QWidget()
        self.heading.clicked.connect(lambda: self.set_open(self._contents.isHidden()))
        self.body = column(self._contents)
        layout = column(self)
        layout.addWidget(self.heading, alignment=Qt.AlignmentFlag.AlignLeft)
        layout.addWidget(self._contents)
        self.set_open(False)

    def set_open(self, is_open: bool) -> None:
        self._contents.setVisible(is_open)
        self.heading.setArrowType(Qt.ArrowType.DownArrow if is_open else Qt.ArrowType.RightArrow)

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.FontChange, QEvent.Type.Polish):
            self.heading.setIconSize(QSize(em(self), em(self)) * 0.6)
        return super().event(event)


class Canvas(QWidget):
    """A widget that is painted by `_paint` and worked by mouse and keys."""

    def __init__(self, name: str, tip: str) -> None:
        super().__init__()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        describe(self, name, tip)

    def _paint(self, painter: QPainter) -> None:
        raise NotImplementedError

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self._paint(painter)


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
